/** Further work on one checkpoint. The results are stored on disk and printed by the CLI: add fields, never change one. */
import type { KlFormula } from '../kl/result';
import type { DeviceName, ModelIdentity, WeightsFile } from '../result';

export const DEFAULT_ATTRIBUTION_SAMPLES = 16;

export const WEIGHTS_NOTE =
  'Relative change is ‖checkpoint − reference‖ ÷ ‖reference‖. A layer’s experts count as one tensor. If the checkpoint is stored in a different precision from the reference, rounding adds to the change.';

export interface JensenShannon {
  kind: 'jensen-shannon';
  /** Each sample's total in nats, by set. */
  sets: number[][];
}

/** `p` and `q` are the token's probabilities summed over a set's scored positions, and `shift` is p − q. */
export interface ShiftedToken {
  id: number;
  label: string;
  shift: number;
  p: number;
  q: number;
  /** How often the scored text has it, which may be never. */
  count: number;
}

export interface SetShifts extends Record<'promoted' | 'suppressed', ShiftedToken[]> {
  positions: number;
}

export interface TokenShifts {
  kind: 'token-shifts';
  sets: SetShifts[];
}

export interface ModelPart {
  kind: 'embedding' | 'block' | 'attention' | 'mlp' | 'head';
  /** Null for the embedding and the head. */
  layer: number | null;
}

/** Each chosen sample's totals, by set. */
export type SampleTotals = Record<KlFormula, number>[][];

export interface Attribution {
  kind: 'attribution';
  device: DeviceName;
  /** Which of each set's samples were used. */
  samples: number[][];
  /** Of the checkpoint as it is. */
  whole: SampleTotals;
  /** With one part taken from the reference. A part whose weights are the reference's already has no totals. */
  restored: (ModelPart & { totals: SampleTotals | null })[];
  complete: boolean;
}

export interface TensorChange {
  layer: number | null;
  module: string;
  weights: number;
  /** ‖checkpoint − reference‖ ÷ ‖reference‖ */
  relativeChange: number;
  shareChanged: number;
}

export interface WeightChanges {
  kind: 'weights';
  checkpoint: ModelIdentity;
  reference: ModelIdentity;
  tensors: TensorChange[];
  /** The checkpoint's files as they were compared. Format 1 lacks them. */
  files?: WeightsFile[];
}

export type Analysis = JensenShannon | TokenShifts | Attribution | WeightChanges;

export function partLabel({ kind, layer }: ModelPart): string {
  return layer === null ? kind : kind === 'block' ? `block ${layer}` : `${kind === 'mlp' ? 'MLP' : kind} ${layer}`;
}
