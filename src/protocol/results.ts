/** What a KL job yields. These shapes are stored on disk and printed by the CLI: add fields, never change one. */

export const KL_FORMULAS = ['kl', 'reverseKl', 'k1', 'k3'] as const;
export const MEASURES = [...KL_FORMULAS, 'logProb', 'refLogProb', 'entropy', 'refEntropy'] as const;
export const ROLES = ['on-task', 'off-task'] as const;
export const AVERAGINGS = ['token', 'sequence'] as const;
export const DEVICES = ['cpu', 'cuda', 'webgpu', 'dml'] as const;

export type KlFormula = (typeof KL_FORMULAS)[number];
export type Measure = (typeof MEASURES)[number];
export type Role = (typeof ROLES)[number];
export type Per = (typeof AVERAGINGS)[number];
export type DeviceName = (typeof DEVICES)[number];
export type Precision = 'float32' | 'float64';

export interface TokenSpread {
  mean: number;
  min: number;
  max: number;
}

/** Each measure is a total over the sample's scored tokens, in nats. */
export interface SampleResult extends Record<Measure, number> {
  line: number;
  /** Samples with the same prompt share this number, and are resampled together. */
  prompt: number;
  tokens: number;
  truncated: boolean;
  /** Null where no token was scored. */
  perToken: Record<Measure, TokenSpread> | null;
}

export interface SetResult {
  name: string;
  role: Role;
  /** Null for the built-in set. */
  file: string | null;
  samples: SampleResult[];
}

export interface DeviceReport {
  name: DeviceName;
  reason: string;
  /** Of the sums over the vocabulary. The models always run in float32. */
  reductions: Precision;
  /** Per token, in nats. */
  noiseFloor: Record<KlFormula, number>;
}

export interface ModelIdentity {
  name: string;
  path: string;
  fingerprint: string;
}

export interface CheckpointResult extends ModelIdentity {
  step: number | null;
  reference: ModelIdentity;
  temperature: number;
  maxLength: number;
  /** Equal for results that may share a chart: same reference, scored tokens, sets and temperature. */
  setup: string;
  device: DeviceReport;
  computedAt: string;
  warnings: string[];
  sets: SetResult[];
}
