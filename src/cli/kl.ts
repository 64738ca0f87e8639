import { join, resolve } from 'node:path';
import { requireCheckpointFiles } from '../checkpoints/checkpoint';
import { messageOf } from '../protocol/errors';
import { DEVICE_LABELS, progressLabel } from '../protocol/labels';
import type { CheckpointResult, KlFormula, Per, Role } from '../protocol/results';
import type { KlJob, SetRequest } from '../protocol/scorer';
import { runOf } from '../runs/run';
import { saveResult } from '../runs/savedResults';
import type { DeviceChoice } from '../scoring/chooseDevice';
import { scoreJob, type ScoringEvent } from '../scoring/client';
import { formatKl } from './klOutput';
import { note, printResult, showStatus, warn } from './messages';
import { resolveReference } from './reference';
import type { Format } from './text';

export interface KlOptions {
  ref?: string;
  download?: boolean;
  onTask?: string[];
  offTask?: string[];
  temperature: number;
  maxLength: number;
  per: Per;
  formula: KlFormula;
  memory?: number;
  device: DeviceChoice;
  format: Format;
  verbose?: boolean;
}

export async function klCommand(folders: string[], options: KlOptions, signal: AbortSignal): Promise<void> {
  const checkpoints = folders.map((folder) => resolve(folder));
  checkpoints.forEach(requireCheckpointFiles);
  const setsOf = (role: Role, files: string[] = []): SetRequest[] =>
    files.map((file) => ({ role, file: resolve(file) }));
  const job: KlJob = {
    checkpoints,
    reference: await resolveReference(checkpoints, options.ref, options.download ?? false, signal),
    sets: [...setsOf('on-task', options.onTask), ...setsOf('off-task', options.offTask)],
    temperature: options.temperature,
    maxLength: options.maxLength,
    memoryBytes: options.memory ?? null,
  };

  const results: CheckpointResult[] = [];
  // Held back until the input has passed its checks, so that bad input gets its one message alone.
  let deviceNote: string | undefined;
  const onEvent = (event: ScoringEvent): void => {
    if (deviceNote) note(deviceNote);
    deviceNote = event.type === 'device' ? `Device: ${DEVICE_LABELS[event.device]} (${event.reason})` : undefined;
    if (event.type === 'warning') warn(event.message);
    if (event.type === 'progress')
      showStatus(`${Math.floor(event.progress.fraction * 100)}% ${progressLabel(event.progress)}`);
    if (event.type !== 'result') return;
    results.push(event.result);
    try {
      saveResult(runOf(event.result.path), event.result);
    } catch (error) {
      warn(messageOf(error));
    }
  };
  const log = (text: string): void => void (options.verbose && process.stderr.write(text));
  try {
    await scoreJob(job, options.device, { script: join(__dirname, 'scorer.js'), signal, log }, onEvent);
  } catch (error) {
    if (results.length > 0)
      note(`Finished and saved before the job ended: ${results.map(({ name }) => name).join(', ')}`);
    throw error;
  }
  printResult(formatKl(results, options.format, options.per, options.formula));
}
