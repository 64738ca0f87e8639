import type { Command } from 'commander';
import { join, resolve } from 'node:path';
import { requireCheckpointFiles } from '../checkpoints/checkpoint';
import { parseSize } from '../files/size';
import { messageOf } from '../protocol/errors';
import { DEVICE_LABELS, progressLabel } from '../protocol/labels';
import {
  AVERAGINGS,
  DEVICES,
  KL_FORMULAS,
  type CheckpointResult,
  type KlFormula,
  type Per,
  type Role,
} from '../protocol/results';
import { DEFAULT_MAX_LENGTH, type KlJob, type SetRequest } from '../protocol/scorer';
import { runOf } from '../runs/run';
import { saveResult } from '../runs/savedResults';
import type { DeviceChoice } from '../scoring/chooseDevice';
import { scoreJob, type ScoringEvent } from '../scoring/client';
import { formatKl } from './klOutput';
import { note, printResult, showStatus, warn } from './messages';
import { choice, collect, positiveNumber, wholeNumber } from './options';
import { resolveReference } from './reference';
import { FORMATS, type Format } from './text';

interface KlOptions {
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

async function klCommand(folders: string[], options: KlOptions, signal: AbortSignal): Promise<void> {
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

export function addKlCommand(program: Command, signal: AbortSignal): void {
  program
    .command('kl')
    .description("exact KL between checkpoints and their reference, on the run's task and off it")
    .argument('<checkpoint...>', 'checkpoint folders')
    .option('--ref <model>', "a folder or Hugging Face id (default: the one that the run's files name)")
    .option('--download', 'allow downloading a reference that is not in the Hugging Face cache')
    .option('--on-task <file>', 'a JSON Lines set from the training task; repeatable', collect)
    .option('--off-task <file>', 'a set from outside the task; repeatable (with no set at all: built-in text)', collect)
    .option('--temperature <t>', "divides both models' logits", positiveNumber, 1)
    .option('--max-length <n>', 'tokens kept from the start of each sample', wholeNumber(2), DEFAULT_MAX_LENGTH)
    .addOption(choice('--per <unit>', "a sample's value: its mean over tokens, or its total", AVERAGINGS))
    .addOption(choice('--formula <name>', 'what the table shows; CSV and JSON hold all', KL_FORMULAS))
    .option('--memory <size>', 'memory budget, such as 4GB', (text) => parseSize(text, '--memory'))
    .addOption(choice('--device <name>', 'where to run the models', ['auto', ...DEVICES]))
    .addOption(choice('--format <format>', 'output format', FORMATS))
    .option('--verbose', "show the scorer's own log")
    .action((folders: string[], options: KlOptions) => klCommand(folders, options, signal));
}
