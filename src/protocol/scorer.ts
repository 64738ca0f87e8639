import type { CheckpointResult, DeviceName, DeviceReport, Role } from './results';

export const DEFAULT_MAX_LENGTH = 4096;

export interface SetRequest {
  role: Role;
  /** Null asks for the built-in general set. */
  file: string | null;
}

export interface KlJob {
  checkpoints: string[];
  reference: { name: string; path: string };
  sets: SetRequest[];
  temperature: number;
  maxLength: number;
  /** Null lets RunLens choose. */
  memoryBytes: number | null;
}

export interface Progress {
  activity: string;
  /** Of the whole job, from 0 to 1. */
  fraction: number;
  /** Tokens through one whole model, a second. Null until it has been measured. */
  tokensPerSecond: number | null;
  secondsLeft: number | null;
}

export type ToScorer =
  { type: 'open'; device: DeviceName; hardwareOnly: boolean } | { type: 'score'; job: KlJob; deviceReason: string };

export type JobEvent =
  | { type: 'progress'; progress: Progress }
  | { type: 'warning'; message: string }
  | { type: 'result'; result: CheckpointResult };

/** Every request ends in one `done` or one `failed`. */
export type FromScorer = JobEvent | { type: 'done' } | { type: 'failed'; message: string; badInput: boolean };

export type CheckedDevice = Omit<DeviceReport, 'reason'>;
