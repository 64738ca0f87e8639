import { formatNumber } from '../protocol/labels';
import type { Ratio } from './klSummary';
import type { Interval } from './statistics';

export function intervalLabel(interval: Interval | null): string {
  return interval ? `${formatNumber(interval.low)} to ${formatNumber(interval.high)}` : 'needs 2 prompts';
}

export function ratioLabel(ratio: Ratio): string {
  if (ratio.value === null) return `undefined: ${ratio.reason}`;
  return formatNumber(ratio.value) + (ratio.interval ? ` (95%: ${intervalLabel(ratio.interval)})` : '');
}
