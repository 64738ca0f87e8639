import type { Interval } from '../../base/statistics';
import type { Averaging } from '../kl/averaging';
import { differenceOf } from '../kl/difference';
import type { KlFormula, KlResult, Measure } from '../kl/result';
import { isKlFormula, summarizeKl, type RoleSummary } from '../kl/summary';
import type { DeviceName } from '../result';
import type { Attribution, ModelPart, SampleTotals } from './result';

export const ATTRIBUTION_NOTE =
  'A drop is how much the KL falls when only that layer is restored to the reference’s weights. Layers interact, so the drops do not always add up to the total, and a drop can be negative.';

const KIND_ORDER: ModelPart['kind'][] = ['embedding', 'block', 'attention', 'mlp', 'head'];

export interface Drop {
  drop: number;
  interval: Interval | null;
  /** The drop as a share of the unrestored checkpoint's value. Null if that value is not positive. */
  share: number | null;
}

export interface AttributionSummary {
  formula: KlFormula;
  per: Averaging;
  device: DeviceName;
  complete: boolean;
  /** The checkpoint's value with nothing restored, on the samples that attribution used. */
  whole: Record<'onTask' | 'offTask', RoleSummary | null>;
  /** From the bottom of the model to the top. */
  parts: (ModelPart & { unchanged: boolean } & Record<'onTask' | 'offTask', Drop | null>)[];
}

/** Picks at most `most` items, spread evenly over the list. If `most` is 0, it keeps them all. */
export function evenlySpaced<T>(items: T[], most: number): T[] {
  if (most === 0 || items.length <= most) return items;
  return Array.from({ length: most }, (_, at) => items[Math.floor(((at + 0.5) * items.length) / most)]);
}

/** If `measure` is not a divergence, `kl` is summarized instead. */
export function summarizeAttribution(
  result: KlResult,
  attribution: Attribution,
  measure: Measure,
  per: Averaging,
): AttributionSummary {
  const formula = isKlFormula(measure) ? measure : 'kl';
  const resultWith = (totals: SampleTotals): KlResult => ({
    ...result,
    sets: result.sets.map((set, index) => ({
      ...set,
      samples: attribution.samples[index].map((sample, at) => ({ ...set.samples[sample], ...totals[index][at] })),
    })),
  });
  const unrestored = resultWith(attribution.whole);
  const whole = summarizeKl(unrestored, formula, per);
  const place = ({ kind, layer }: ModelPart): number => layer ?? (kind === 'head' ? Number.MAX_SAFE_INTEGER : -1);
  const parts = attribution.restored
    .toSorted(
      (first, second) =>
        place(first) - place(second) || KIND_ORDER.indexOf(first.kind) - KIND_ORDER.indexOf(second.kind),
    )
    .map(({ kind, layer, totals }) => {
      const drops = differenceOf(resultWith(totals ?? attribution.whole), unrestored, formula, per);
      const [onTask, offTask] = (['onTask', 'offTask'] as const).map((role) => {
        const [drop, total = 0] = [drops[role], whole[role]?.mean];
        return drop && { drop: drop.mean, interval: drop.interval, share: total > 0 ? drop.mean / total : null };
      });
      return { kind, layer, unchanged: totals === null, onTask, offTask };
    });
  const { device, complete } = attribution;
  return { formula, per, device, complete, whole: { onTask: whole.onTask, offTask: whole.offTask }, parts };
}
