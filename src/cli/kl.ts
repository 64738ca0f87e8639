import type { Command } from 'commander';
import { join, resolve } from 'node:path';
import { requireCheckpointFiles } from '../checkpoints/checkpoint';
import { localModel, type LocalModel } from '../checkpoints/locate';
import { parseSize } from '../files/size';
import { InputError, messageOf } from '../protocol/errors';
import { DEVICE_LABELS, progressLabel } from '../protocol/labels';
import { AVERAGINGS, DEVICES, KL_FORMULAS, type CheckpointResult, type KlFormula, type Per } from '../protocol/results';
import { DEFAULT_MAX_LENGTH, type KlJob } from '../protocol/scorer';
import { runOf } from '../runs/run';
import { saveResult } from '../runs/savedResults';
import type { DeviceChoice } from '../scoring/chooseDevice';
import { scoreJob, type ScoringEvent } from '../scoring/client';
import { formatKl } from './klOutput';
import { note, printResult, showStatus, warn } from './messages';
import { choice, positiveNumber, wholeNumber } from './options';
import { formatPreview } from './previewOutput';
import { resolveReference } from './reference';
import { addSamplesCommand } from './samples';
import { FORMATS, type Format } from './text';
import { addTextFlags, textOfJob, type TextFlags } from './textFlags';

const PREVIEWED_ROWS = 3;

interface KlOptions extends TextFlags {
  ref?: string;
  download?: boolean;
  preview?: number | true;
  temperature: number;
  maxLength: number;
  per: Per;
  formula: KlFormula;
  memory?: number;
  device: DeviceChoice;
  format: Format;
  verbose?: boolean;
}

/** A preview needs only a tokenizer, so it can do without a reference that nobody named. */
async function referenceOf(checkpoints: string[], options: KlOptions, signal: AbortSignal): Promise<LocalModel> {
  try {
    return await resolveReference(checkpoints, options.ref, options.download ?? false, signal);
  } catch (error) {
    if (options.preview && options.ref === undefined && error instanceof InputError) return localModel(checkpoints[0]);
    throw error;
  }
}

async function klCommand(folders: string[], options: KlOptions, signal: AbortSignal): Promise<void> {
  const checkpoints = folders.map((folder) => resolve(folder));
  checkpoints.forEach(requireCheckpointFiles);
  const preview = options.preview === true ? PREVIEWED_ROWS : options.preview;
  const text = textOfJob(options);
  const job: KlJob = {
    checkpoints,
    reference: await referenceOf(checkpoints, options, signal),
    ...text,
    preview,
    temperature: options.temperature,
    maxLength: options.maxLength,
    memoryBytes: options.memory ?? null,
  };

  const results: CheckpointResult[] = [];
  // Held back until the input has passed its checks, so that bad input gets its one message alone.
  let deviceNote: string | undefined;
  const onEvent = (event: ScoringEvent): void => {
    if (deviceNote) note(deviceNote);
    deviceNote =
      event.type === 'device' && !preview ? `Device: ${DEVICE_LABELS[event.device]} (${event.reason})` : undefined;
    if (event.type === 'warning') warn(event.message);
    if (event.type === 'progress')
      showStatus(`${Math.floor(event.progress.fraction * 100)}% ${progressLabel(event.progress)}`);
    if (event.type === 'preview') printResult(formatPreview(event.sets, options.format));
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
    await scoreJob(
      job,
      preview ? 'cpu' : options.device,
      { script: join(__dirname, 'scorer.js'), signal, log },
      onEvent,
    );
  } catch (error) {
    if (results.length > 0)
      note(`Finished and saved before the job ended: ${results.map(({ name }) => name).join(', ')}`);
    throw error;
  }
  if (preview) return;
  printResult(formatKl(results, options.format, options.per, options.formula));
  if (results[0].sampling) note(`To read the samples: runlens samples ${folders.at(-1)}`);
}

export function addKlCommand(program: Command, signal: AbortSignal): void {
  const command = program
    .command('kl')
    .description("exact KL between checkpoints and their reference, on the run's task and off it")
    .argument('<checkpoint...>', 'checkpoint folders')
    .option('--ref <model>', "a folder or Hugging Face id (default: the one that the run's files name)")
    .option('--download', 'allow downloading a reference that is not in the Hugging Face cache')
    .option('--temperature <t>', "divides both models' logits", positiveNumber, 1)
    .option('--max-length <n>', 'tokens kept from the start of each sample', wholeNumber(2), DEFAULT_MAX_LENGTH)
    .addOption(choice('--per <unit>', "a sample's value: its mean over tokens, or its total", AVERAGINGS))
    .addOption(choice('--formula <name>', 'what the table shows; CSV and JSON hold all', KL_FORMULAS))
    .option('--memory <size>', 'memory budget, such as 4GB', (text) => parseSize(text, '--memory'))
    .addOption(choice('--device <name>', 'where to run the models', ['auto', ...DEVICES]))
    .addOption(choice('--format <format>', 'output format', FORMATS))
    .option(
      '--preview [rows]',
      `show which tokens would be scored, and run no model (default: ${PREVIEWED_ROWS} rows a set)`,
      wholeNumber(1),
    )
    .option('--verbose', "show the scorer's own log")
    .action((folders: string[], options: KlOptions) => klCommand(folders, options, signal));
  addTextFlags(command);
  addSamplesCommand(program);
}
