import { inputError } from '../../base/errors';
import { consoleFormat } from '../console';
import { decoderFor } from '../lines';
import type { LogFormat, LogHead } from '../reader';
import { CSV } from './csv';
import { DPPO_RESULTS } from './dppoResults';
import { JSON_LINES } from './json/lines';
import { TRAINER_STATE } from './json/trainerState';
import { MLFLOW } from './mlflow';
import { HARNESS_RESULTS } from './scores/harness';
import { SCORE_TABLE } from './scores/table';
import { TENSORBOARD } from './tensorboard';
import { WANDB } from './wandb';

/** Files with a structure of their own, in the order that they are tried. */
export const STRUCTURED_FORMATS: readonly LogFormat[] = [
  WANDB,
  TENSORBOARD,
  DPPO_RESULTS,
  HARNESS_RESULTS,
  JSON_LINES,
  TRAINER_STATE,
  MLFLOW,
  CSV,
];

export const HEAD_BYTES = 2 ** 16;

const FORMATS = [...STRUCTURED_FORMATS, consoleFormat];

export const LOOKED_FOR = `RunLens looked for: ${FORMATS.map(({ name }) => name).join(', ')}`;

export function headOf(file: string, start: Uint8Array): LogHead {
  const bytes = start.slice(0, HEAD_BYTES);
  return { file, bytes, text: decoderFor(bytes)(bytes) };
}

export function recognise(file: string, start: Uint8Array, holdsScores = false): { format: LogFormat; head: LogHead } {
  const head = headOf(file, start);
  const format = (holdsScores ? [HARNESS_RESULTS, SCORE_TABLE] : FORMATS).find((each) => each.recognises(head));
  if (!format) throw inputError(file, 'this file is not in a known log format', LOOKED_FOR);
  return { format, head };
}
