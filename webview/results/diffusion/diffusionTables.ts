import { columnFormat } from '../../../src/base/columnFormat';
import { chainsLabel, DIFFUSION_KL, policyLabel } from '../../../src/results/diffusion/result';
import { meansOfRole } from '../../../src/results/diffusion/summary';
import { ofRole } from '../../../src/results/kl/difference';
import { ROLES } from '../../../src/results/kl/result';
import { DEVICE_LABELS } from '../../../src/results/result';
import type { DiffusionCheckpoint } from '../../../src/results/view';
import { element, link } from '../../dom';
import { folded, largestSize, shaded, table, termList } from '../../ui/parts';
import { checkpointLabel } from '../overTraining';
import type { Breakdown } from './diffusionCharts';

export function setsTable({ name, summary }: DiffusionCheckpoint): HTMLElement {
  const rows = summary.sets.map(({ name, role, chains, samples, statistics: kl }) => [
    ...[name, role, chains, kl.mean, kl.interval ?? ''],
    ...[kl.std, kl.median, kl.min, kl.max, samples],
  ]);
  const header = ['set', 'role', 'chains', 'mean', '95% interval', 'std', 'median', 'min', 'max', 'samples'];
  const caption = `${name}: KL vs ${summary.reference.name}, in ${DIFFUSION_KL.unit}. The interval is a bootstrap over episodes, or over samples if the file has no episode boundaries.`;
  return table('Sets', caption, header, rows, 3);
}

export function likelihoodTable({ name, summary }: DiffusionCheckpoint): HTMLElement {
  const rows = summary.sets.map(({ name, role, means }) => [
    ...[name, role],
    ...[means.logProb, means.refLogProb, means.k1, means.value ?? ''],
  ]);
  const header = ['set', 'role', 'log p, fine-tuned', 'log p, reference', 'k1', "critic's value"];
  const caption = `${name}: means over each set. log p is the whole chain's log-density under each actor, in nats, and k1 is their difference. The value is in the scaled rewards that the critic was trained on.`;
  return table('Log-probability and value', caption, header, rows, 2);
}

export function breakdownTable({ name, summary }: DiffusionCheckpoint, breakdown: Breakdown): HTMLElement {
  const values = summary.sets.flatMap(({ means }) => means[breakdown.key]);
  const most = largestSize(values);
  const format = columnFormat(values, 4);
  const rows = summary.sets.map((set) => [
    ...[set.name, set.role],
    ...set.means[breakdown.key].map((kl) => shaded(element('td', {}, format(kl)), kl, most)),
  ]);
  const caption = `${name}: mean KL in nats, by ${breakdown.axis}. A row adds up to its set's mean.`;
  return table(breakdown.title, caption, ['set', 'role', ...breakdown.labels(summary)], rows, 2);
}

export function checkpointsTable(
  checkpoints: DiffusionCheckpoint[],
  pick: (checkpoint: DiffusionCheckpoint) => void,
): HTMLElement {
  const roles = ROLES.filter((role) => ofRole(checkpoints[0].summary, role));
  const rows = checkpoints.map((checkpoint) => [
    link(checkpointLabel(checkpoint, checkpoints), () => pick(checkpoint)),
    ...roles.flatMap((role) => {
      const [own, means] = [ofRole(checkpoint.summary, role), meansOfRole(checkpoint.summary, role)];
      return [own?.mean, own?.interval, means?.k1, means?.value].map((cell) => cell ?? '');
    }),
    ...(roles.length > 1 ? [checkpoint.summary.ratio.value ?? '–'] : []),
  ]);
  const header = [
    'checkpoint',
    ...roles.flatMap((role) => [`${role} KL`, '95% interval', 'k1', 'value']),
    ...(roles.length > 1 ? ['off ÷ on'] : []),
  ];
  return table(
    'All checkpoints',
    `In ${DIFFUSION_KL.unit}. On-task and off-task are the means of their sets' means.`,
    header,
    rows,
    1,
  );
}

export function provenance({ summary, device, computedAt }: DiffusionCheckpoint): HTMLElement {
  const { reference, policy, sets, seed, noiseFloor } = summary;
  const facts = [
    ['KL', `${DIFFUSION_KL.formula}. ${DIFFUSION_KL.note}`],
    ['Reference', `${reference.name} (${reference.path})`],
    ['Policy', policyLabel(policy)],
    ['Device', `${DEVICE_LABELS[device.name]}: ${device.reason}`],
    [
      'Precision',
      `networks in float32, the rest in float64; noise floor ${noiseFloor.toExponential(1)} ${DIFFUSION_KL.unit}`,
    ],
    ['Computed', new Date(computedAt).toLocaleString()],
    ...sets.map((set) => [set.name, chainsLabel(set, seed)]),
  ];
  return folded('How this was computed', termList(facts));
}
