import type { DeviceName, Measure, Per } from './results';
import type { Progress } from './scorer';

export const DEVICE_LABELS: Record<DeviceName, string> = {
  cpu: 'CPU',
  cuda: 'CUDA',
  webgpu: 'WebGPU',
  dml: 'DirectML',
};

export const SYMBOLS =
  "p is the checkpoint's and q the reference's next-token distribution; y is the token in the text.";

const ESTIMATE_CAVEAT = "It estimates KL only on the checkpoint's own samples.";

export const MEASURE_LABELS: Record<Measure, { name: string; formula: string; note: string }> = {
  kl: {
    name: 'KL(checkpoint ‖ reference)',
    formula: 'Σ p log(p/q)',
    note: 'Exact over the vocabulary. It is what RL penalises.',
  },
  reverseKl: {
    name: 'KL(reference ‖ checkpoint)',
    formula: 'Σ q log(q/p)',
    note: 'Exact over the vocabulary. It is the one tied to forgetting.',
  },
  k1: { name: 'k1', formula: 'log p(y) − log q(y)', note: `It can be negative. ${ESTIMATE_CAVEAT}` },
  k3: { name: 'k3', formula: 'exp(−k1) − 1 + k1', note: `It is what GRPO logs. ${ESTIMATE_CAVEAT}` },
  logProb: { name: 'Checkpoint log-probability', formula: 'log p(y)', note: '' },
  refLogProb: { name: 'Reference log-probability', formula: 'log q(y)', note: '' },
  entropy: { name: 'Checkpoint entropy', formula: '−Σ p log p', note: '' },
  refEntropy: { name: 'Reference entropy', formula: '−Σ q log q', note: '' },
};

export function unitLabel(per: Per): string {
  return `nats per ${per}`;
}

/** Four significant digits. Whole numbers are shown whole. */
export function formatNumber(value: number): string {
  if (!Number.isFinite(value) || Number.isSafeInteger(value)) return String(value);
  const size = Math.abs(value);
  if (size < 1e-3 || size >= 1e7) return value.toExponential(3);
  return size >= 1000 ? value.toFixed(0) : value.toPrecision(4);
}

export function countOf(count: number, noun: string): string {
  return `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;
}

function formatDuration(seconds: number): string {
  const whole = Math.ceil(seconds);
  if (whole < 100) return `${whole} s`;
  const minutes = Math.round(whole / 60);
  return minutes < 100 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function progressLabel({ activity, tokensPerSecond, secondsLeft }: Progress): string {
  if (tokensPerSecond === null || secondsLeft === null) return activity;
  return `${activity} · ${Math.round(tokensPerSecond).toLocaleString('en-US')} tokens/s · ${formatDuration(secondsLeft)} left`;
}
