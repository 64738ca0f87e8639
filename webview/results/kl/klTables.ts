import { formatPercent } from '../../../src/base/format';
import { shareIntervalLabel } from '../../../src/results/grading/labels';
import { ofRole } from '../../../src/results/kl/difference';
import {
  deviceLabel,
  MEASURE_LABELS,
  measureName,
  NO_INTERVAL,
  originLabel,
  samplingLabel,
  SYMBOLS,
  textLabel,
  textsLabel,
  TOKEN_WEIGHTED_NOTE,
  TRUNCATED_NOTE,
  truncatedLabel,
  unitLabel,
} from '../../../src/results/kl/labels';
import { MISMATCH_NAME, mismatchLabel } from '../../../src/results/kl/mismatch';
import { ROLES } from '../../../src/results/kl/result';
import { isKlFormula, type RoleSummary, type SetSummary } from '../../../src/results/kl/summary';
import { DEVICE_LABELS } from '../../../src/results/result';
import type { KlCheckpoint } from '../../../src/results/view';
import { element } from '../../dom';
import { folded, table, termList, type Cell } from '../../ui/parts';
import { checkpointLabel } from '../overTraining';

function subject({ summary, reference }: KlCheckpoint): string {
  return `${measureName(summary.measure)} vs ${reference.name}, in ${unitLabel(summary.per)}`;
}

/** What makes a mean less trustworthy. It is usually empty. */
function caveatsOf(summary: RoleSummary | SetSummary): string {
  return [summary.withinNoiseFloor && 'within noise floor', truncatedLabel(summary)].filter(Boolean).join(', ');
}

/** Adds a last column with each row's note, if any row has one. */
function tableWithNotes(
  name: string,
  caption: string,
  header: string[],
  rows: Cell[][],
  notes: string[],
  textColumns: number,
): HTMLElement {
  if (!notes.some(Boolean)) return table(name, caption, header, rows, textColumns);
  const noted = rows.map((row, at) => [...row, element('td', { class: 'text' }, notes[at])]);
  return table(name, caption, [...header, 'note'], noted, textColumns);
}

export function setsTable(checkpoint: KlCheckpoint): HTMLElement {
  const { sets, per, origins } = checkpoint.summary;
  const texts = origins.map(textLabel);
  const header = ['set', 'role', 'mean', '95% interval', 'std', 'median', 'min', 'max', 'samples', 'prompts', 'tokens'];
  const rows = sets.map((set) => [
    ...[set.name, set.role, set.mean, set.interval ?? NO_INTERVAL],
    ...[set.std, set.median, set.min, set.max, set.samples, set.prompts, set.tokens],
  ]);
  const notes = sets.map((set, at) =>
    [new Set(texts).size > 1 && texts[at], caveatsOf(set)].filter(Boolean).join(', '),
  );
  const caption = [
    `${subject(checkpoint)}, over each set's samples at ${checkpoint.name}.`,
    ...(per === 'token-weighted' ? [TOKEN_WEIGHTED_NOTE] : []),
    ...(sets.some(({ truncated }) => truncated > 0) ? [TRUNCATED_NOTE] : []),
  ];
  return tableWithNotes('Sets', caption.join(' '), header, rows, notes, 2);
}

export function checkpointsTable(checkpoints: KlCheckpoint[]): HTMLElement {
  const roles = ROLES.filter((role) => checkpoints.some(({ summary }) => ofRole(summary, role)));
  const hasRatio = roles.length > 1;
  const hasScore = checkpoints.some(({ score }) => score);
  const devices = checkpoints.map(({ device }) => deviceLabel(device));
  const columns = [...roles, ...(hasRatio ? ['off ÷ on'] : []), ...(hasScore ? ['task score'] : [])];
  const rows = checkpoints.map((checkpoint): Cell[] => {
    const { summary, score } = checkpoint;
    const { ratio } = summary;
    return [
      checkpointLabel(checkpoint, checkpoints),
      checkpoint.step ?? '',
      ...roles
        .map((role) => ofRole(summary, role))
        .flatMap((own) => (own ? [own.mean, own.interval ?? NO_INTERVAL] : ['–', ''])),
      ...(!hasRatio ? [] : ratio.value === null ? ['–', ''] : [ratio.value, ratio.interval ?? '']),
      ...(!hasScore ? [] : score ? [formatPercent(score.mean), shareIntervalLabel(score.interval)] : ['–', '']),
    ];
  });
  const notes = checkpoints.map(({ summary }, at) =>
    [
      ...roles.map((role) => {
        const own = ofRole(summary, role);
        return own && caveatsOf(own) && `${role}: ${caveatsOf(own)}`;
      }),
      hasRatio && summary.ratio.value === null && `no ratio, because ${summary.ratio.reason}`,
      new Set(devices).size > 1 && `on ${devices[at]}`,
    ]
      .filter(Boolean)
      .join('; '),
  );
  const header = ['checkpoint', 'step', ...columns.flatMap((column) => [column, '95% interval'])];
  return tableWithNotes('All checkpoints', `${subject(checkpoints[0])}.`, header, rows, notes, 1);
}

export function provenance({
  reference,
  device,
  temperature,
  maxLength,
  sampling,
  sampler,
  computedAt,
  summary,
}: KlCheckpoint): HTMLElement {
  const floor = isKlFormula(summary.measure)
    ? `; noise floor ${device.noiseFloor[summary.measure].toExponential(1)} nats per token`
    : '';
  const { name, formula, note } = MEASURE_LABELS[summary.measure];
  const facts = {
    Measure: `${name} = ${formula}, where ${SYMBOLS} ${note}`,
    Averaging:
      'On-task and off-task are the means of their sets’ means. Bands and intervals are 95% bootstrap intervals over prompts.',
    Reference: `${reference.name} (${reference.path})`,
    Device: `${DEVICE_LABELS[device.name]}: ${device.reason}`,
    Precision: `matrix multiplications in ${device.precision ?? 'float32'}, sums over the vocabulary in ${device.reductions}${floor}`,
    Text: `${textsLabel(summary.origins)}, up to ${maxLength} tokens per sample, scored at temperature ${temperature}`,
    ...(sampling && { Sampling: samplingLabel(sampling) }),
    ...(sampler && { [MISMATCH_NAME]: mismatchLabel(sampler) }),
    Computed: new Date(computedAt).toLocaleString(),
  };
  const entries = [...Object.entries(facts), ...summary.origins.map((set) => [set.name, originLabel(set)])];
  return folded('How this was computed', termList(entries));
}
