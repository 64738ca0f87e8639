// The figures that lead a page of KL, for language models and diffusion policies alike.
import { capitalized, countOf, formatNumber } from '../../src/base/format';
import type { Interval } from '../../src/base/statistics';
import { ofRole } from '../../src/results/kl/difference';
import { intervalLabel, truncatedLabel } from '../../src/results/kl/labels';
import { ROLES } from '../../src/results/kl/result';
import type { KlSummary } from '../../src/results/kl/summary';
import { card } from '../ui/parts';

const RATIO = 'Off-task ÷ on-task';
const RATIO_MEANING = 'Near 0, the model changed only on its task. Near 1, it changed as much on other text.';

export const intervalLine = (interval: Interval | null, format?: (value: number) => string): string =>
  interval ? `95% CI ${intervalLabel(interval, format)}` : '';

/** `measure` names what the means are of. A ratio is shown only if there are sets of both roles. */
export function klCards(summary: Pick<KlSummary, 'onTask' | 'offTask' | 'ratio'>, measure: string): HTMLElement[] {
  const roles = ROLES.map((role) => {
    const [title, own] = [`${capitalized(role)} ${measure}`, ofRole(summary, role)];
    if (!own) return card(title, role, '–', [`This setup has no ${role} set.`]);
    const details = [
      intervalLine(own.interval),
      own.withinNoiseFloor ? '⚠ Within the noise floor: this may be only rounding error.' : '',
      own.truncated > 0 ? `⚠ ${truncatedLabel(own)}` : '',
    ];
    const spread = own.sets > 1 ? `, with a standard deviation of ${formatNumber(own.std)} between sets` : '';
    return card(
      title,
      role,
      formatNumber(own.mean),
      details,
      `${countOf(own.samples, 'sample')} in ${countOf(own.sets, 'set')}${spread}`,
    );
  });
  const { onTask, offTask, ratio } = summary;
  if (!onTask || !offTask) return roles;
  return [
    ...roles,
    ratio.value === null
      ? card(RATIO, '', '–', [`The ratio is undefined, because ${ratio.reason}.`])
      : card(RATIO, '', formatNumber(ratio.value), [intervalLine(ratio.interval)], RATIO_MEANING),
  ];
}
