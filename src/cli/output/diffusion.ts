import type { Cell } from '../../base/csv';
import { chainsLabel, DIFFUSION_KL, policyLabel, type DiffusionResult } from '../../results/diffusion/result';
import {
  CHAIN_MEASURES,
  spreadOfMeasure,
  summarizeDiffusion,
  type DiffusionSummary,
} from '../../results/diffusion/summary';
import { ratioLabel } from '../../results/kl/labels';
import { DEVICE_LABELS } from '../../results/result';
import type { ResultFormats } from './results';
import { alignColumns, headingsOf, printable } from './text';

function asJson(results: DiffusionResult[]): object {
  const checkpoints = results.map((result) => {
    const { sets, onTask, offTask, ratio } = summarizeDiffusion(result);
    return {
      ...result,
      summary: { kl: { onTask, offTask, ratio } },
      sets: result.sets.map(({ samples, ...origin }, index) => {
        const { statistics, means } = sets[index];
        return { ...origin, statistics: { kl: statistics }, means, samples };
      }),
    };
  });
  return { unit: 'nats', per: 'chain', checkpoints };
}

const CSV_HEADER =
  'checkpoint step reference device set role chains samples measure timestep action mean std median min max low95 high95';

function csvRows(result: DiffusionResult): Cell[][] {
  return summarizeDiffusion(result).sets.flatMap(({ name, role, chains, samples, statistics, means }, index) => {
    const start = [result.name, result.step, result.reference.name, result.device.name, name, role, chains, samples];
    const whole = CHAIN_MEASURES.flatMap((measure) => {
      const spread = spreadOfMeasure(result.sets[index].samples, measure);
      const interval = measure === 'kl' ? statistics.interval : null;
      if (!spread) return [];
      const { mean, std, median, min, max } = spread;
      return [[measure, undefined, undefined, mean, std, median, min, max, interval?.low, interval?.high]];
    });
    const parts = [
      ...means.byStep.map((mean, at) => ['klByStep', result.policy.timesteps[at], undefined, mean]),
      ...means.byAction.map((mean, at) => ['klByAction', undefined, at, mean]),
    ].map((cells) => [...cells, ...Array<undefined>(6)]);
    return [...whole, ...parts].map((cells) => [...start, ...cells]);
  });
}

function breakdown({ sets }: DiffusionSummary, title: string, labels: string[], key: 'byStep' | 'byAction'): string {
  const rows = labels.map((label, at) => [label, ...sets.map(({ means }) => means[key][at])]);
  return alignColumns([[title, ...sets.map(({ name }) => name)], ...rows], 1);
}

function conditionsLabel({ reference, device, policy }: DiffusionResult): string {
  return `Reference: ${reference.name}, on ${DEVICE_LABELS[device.name]}. ${policyLabel(policy)}.`;
}

function asTable(results: DiffusionResult[]): string {
  const summaries = results.map(summarizeDiffusion);
  const [last, summary] = [results[results.length - 1], summaries[results.length - 1]];
  const setRows = summaries.flatMap(({ sets }, index) =>
    sets.map(({ name, role, samples, statistics: { mean, interval, std, median, min, max }, means }) => [
      ...[results[index].name, name, role, mean, interval ?? ''],
      ...[std, median, min, max, samples, means.k1, means.logProb, means.refLogProb],
      means.value ?? '',
    ]),
  );
  const roleRows = summaries.map(({ onTask, offTask, ratio }, index) => [
    results[index].name,
    ...[onTask, offTask].map((role) => role?.mean ?? 'no set'),
    ratioLabel(ratio),
  ]);
  const header = 'checkpoint,set,role,KL,95% interval,std,median,min,max,samples,k1,log p,log p_ref,value';
  const timesteps = last.policy.timesteps.map(String);
  return [
    `KL = ${DIFFUSION_KL.formula}, in ${DIFFUSION_KL.unit}. ${DIFFUSION_KL.note}`,
    "k1 = log p − log p_ref: the chain's log-probability under the fine-tuned actor minus its log-probability under the reference.",
    ...headingsOf(results, conditionsLabel),
    ...last.sets.map((set) => printable(`  ${set.name}: ${chainsLabel(set, last.seed)}`)),
    '',
    alignColumns([header.split(','), ...setRows], 3),
    '',
    alignColumns([['checkpoint', 'on-task', 'off-task', 'off ÷ on'], ...roleRows], 4),
    '',
    printable(`Mean KL at ${last.name}, by denoising step (noisiest first) and by action dimension:`),
    breakdown(summary, 'timestep', timesteps, 'byStep'),
    '',
    breakdown(summary, 'dimension', Object.keys(summary.sets[0].means.byAction), 'byAction'),
  ].join('\n');
}

export const DIFFUSION_FORMATS: ResultFormats<DiffusionResult> = {
  json: asJson,
  csvHeader: () => CSV_HEADER.split(' '),
  csvRows,
  table: asTable,
};
