import type { Ratio } from '../../src/metrics/klSummary';
import { intervalLabel } from '../../src/metrics/summaryLabels';
import { formatNumber } from '../../src/protocol/labels';
import { card } from '../ui/parts';

/** `reading` says how to read a ratio that is defined. */
export function ratioCard(ratio: Ratio, reading = ''): HTMLElement {
  if (ratio.value === null) return card('off ÷ on', '', 'undefined', `Because ${ratio.reason}.`);
  const interval = ratio.interval ? `95% interval: ${intervalLabel(ratio.interval)}` : '';
  return card('off ÷ on', '', formatNumber(ratio.value), 'off-task mean ÷ on-task mean', interval, reading);
}
