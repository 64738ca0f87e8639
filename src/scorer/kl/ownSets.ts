/** Reads the sets whose text differs for each checkpoint, because that checkpoint wrote it in training. */
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inputError, InputError } from '../../base/errors';
import { countOf } from '../../base/format';
import { isObject } from '../../base/json';
import { localModel } from '../../checkpoints/locate';
import { readDatasets, type Dataset } from '../../datasets/dataset';
import { scoredCount, type Sample } from '../../datasets/sample';
import { tokenizeForAll, type TokenizedSets } from '../../datasets/tokenizer/agreement';
import { describeCuts, type TokenizedSet, type TokenLimits } from '../../datasets/tokenizer/tokenize';
import type { Model } from '../../engine/openModels';
import { contentOf } from '../../files/content';
import { digest } from '../../files/digest';
import { parsePythonJson } from '../../files/json';
import { readBytes, readText } from '../../files/read';
import type { KlJob, OwnSet, StepDump } from '../../protocol/jobs';
import type { SetOrigin } from '../../results/kl/result';
import { gradesOf } from './grading';
import { withEndings } from './responseEndings';
import { asWritten } from './writtenTurns';

/** What all of a job's sets are tokenized for. */
interface Limits extends TokenLimits {
  reference: Model;
}

function dumpOf({ dumps }: OwnSet, checkpoint: string): StepDump {
  const dump = dumps[checkpoint];
  if ('cause' in dump) throw inputError(checkpoint, dump.cause, dump.nextStep, 'no-dump');
  return dump;
}

export function requireDumps({ ownSets = [] }: KlJob, checkpoint: string): void {
  for (const set of ownSets) dumpOf(set, checkpoint);
}

export function hasDumps({ ownSets = [] }: KlJob, checkpoint: string): boolean {
  return ownSets.every(({ dumps }) => 'files' in dumps[checkpoint]);
}

/** All that decides these sets' tokens, besides the dumps themselves. */
export function ownSetsKey({ ownSets = [], text = {} }: KlJob, maxLength: number): string {
  const sets = ownSets.map(({ source, role, columns = {}, splitBy, parts }) => [source, role, columns, splitBy, parts]);
  const { maxRows, seed = 0, chat = 'auto', systemPrompt, templateVariables = {} } = text;
  return digest(sets, maxLength, [maxRows, seed, chat, systemPrompt, templateVariables]);
}

async function digestOf({ files, bytes, doubts, ending }: StepDump): Promise<string> {
  const contents: unknown[] = [];
  for (const file of files) contents.push(bytes ? readBytes(file, ...bytes) : (await contentOf(file)).digest);
  return digest(...contents, doubts, ending ?? null);
}

/** A resumed run writes its dumps again. One that has been deleted leaves its result standing. */
export async function hasSameDumps({ ownSets = [] }: KlJob, checkpoint: string, saved: SetOrigin[]): Promise<boolean> {
  for (const { dumps } of ownSets) {
    const found = dumps[checkpoint];
    const now = 'files' in found ? await digestOf(found) : undefined;
    if (now && !saved.some(({ dump }) => dump?.digest === now)) return false;
  }
  return true;
}

/** AReaL notes the first and the last version of the weights that wrote a row. The first is -1 if it counted the prompt. */
function isOfOneVersion(line: string): boolean {
  try {
    const row = parsePythonJson(line);
    return !isObject(row) || !(Number(row.head_version) >= 0 && row.head_version !== row.tail_version);
  } catch {
    // The set's reader says what is wrong with it.
    return true;
  }
}

/** Puts a step that is part of one file, or is spread over many, into a file of its own. Returns notes on it. */
function gather({ files, bytes }: StepDump, into: string): string[] {
  const lines = bytes
    ? [new TextDecoder().decode(readBytes(files[0], ...bytes))]
    : files.flatMap((file) => readText(file).split('\n')).filter((line) => line.trim() !== '');
  const kept = bytes ? lines : lines.filter(isOfOneVersion);
  writeFileSync(into, kept.join('\n'));
  const mixed = lines.length - kept.length;
  return mixed > 0 ? [`Skipped ${countOf(mixed, 'rollout')} that earlier weights had started generating.`] : [];
}

async function readOwnSet(
  set: OwnSet,
  dump: StepDump,
  { text }: KlJob,
  file: string,
  notes: string[],
): Promise<Dataset[]> {
  const { role, columns, splitBy, parts } = set;
  const datasets = await readDatasets([{ role, file, columns, splitBy, parts }], {
    ...text,
    source: 'given',
    isDump: true,
  });
  const renamed = datasets.map((dataset): Dataset => {
    const { origin } = dataset;
    const part = parts?.find((each) => origin.name.endsWith(`: ${each}`));
    const name = part === undefined ? set.name : `${set.name}: ${part}`;
    const warnings = [
      ...dataset.warnings.map((each) => each.replace(origin.name, () => name)),
      ...notes.map((note) => `${name}: ${note}`),
    ];
    return { ...dataset, origin: { ...origin, name, file: dump.place }, warnings };
  });
  // Every checkpoint's result must list its sets in the same order.
  return renamed.sort((first, second) => first.origin.name.localeCompare(second.origin.name, 'en'));
}

function cutAt(maxLength: number, set: TokenizedSet, author: string): { samples: Sample[]; warnings: string[] } {
  const lengthOf = ({ segments }: Sample): number => Math.max(0, ...segments.map(({ ids }) => ids.length));
  const longest = set.samples.reduce((most, sample) => Math.max(most, lengthOf(sample)), 0);
  const cut = set.samples.map((sample) => ({
    ...sample,
    segments: sample.segments.map((each) => ({ ...each, ids: each.ids.slice(0, maxLength) })).filter(scoredCount),
    truncated: lengthOf(sample) > maxLength,
  }));
  const name = `${set.origin.name} of ${author}`;
  const advice = `Raise the maximum length (--max-length ${longest}) to score these rollouts in full`;
  if (cut.every(({ segments }) => segments.length === 0))
    throw inputError(set.origin.file ?? '', `no response starts within the first ${maxLength} tokens`, advice);
  return {
    samples: cut.map((sample, at) => ({ ...sample, truncated: sample.truncated || set.samples[at].truncated })),
    warnings: [
      ...describeCuts({ ...set, origin: { ...set.origin, name }, samples: cut }, maxLength),
      ...(longest > maxLength ? [`${name}: ${advice}.`] : []),
    ],
  };
}

async function tokenizeOwnSet(set: OwnSet, checkpoint: Model, job: KlJob, prepared: Limits): Promise<TokenizedSet[]> {
  const dump = dumpOf(set, checkpoint.folder);
  const isWholeFile = !dump.bytes && dump.files[0] === dump.place;
  const scratch = isWholeFile ? undefined : mkdtempSync(join(tmpdir(), 'runlens-'));
  const file = scratch ? join(scratch, 'rollouts.jsonl') : dump.place;
  try {
    const { step, sampledAt } = dump;
    const author = localModel(checkpoint.folder).name;
    const source = {
      digest: await digestOf(dump),
      ...(step !== undefined && { step }),
      ...(sampledAt && { sampledAt }),
    };
    const datasets = await readOwnSet(set, dump, job, file, scratch ? gather(dump, file) : []);
    // They are cut only afterwards, since a response's whole length tells whether the policy ended it.
    const limits = { maxLength: Infinity, vocabSize: prepared.vocabSize };
    const tokenize = (sets: Dataset[]): TokenizedSets =>
      tokenizeForAll(sets, [checkpoint], prepared.reference, limits, { ...job.text, source: 'given' });
    const tokenized = tokenize(datasets);
    return tokenized.sets.map((read, index) => {
      const written = dump.ending ? asWritten(read.samples, datasets[index], tokenize) : read.samples;
      const ended = withEndings(written, dump.ending, tokenized.endIds);
      const { samples, warnings } = cutAt(prepared.maxLength, { ...read, samples: ended.samples }, author);
      const doubts = [...dump.doubts, ...ended.doubts];
      const approximate = [read.origin.approximate ?? [], doubts].flat().join('; ');
      const cut = ended.samples.filter(({ truncated }) => truncated).length;
      const share = `${cut} of ${countOf(samples.length, 'response')} from ${author}`;
      const notes = [
        ...(doubts.length > 0 ? [`The result is approximate: ${doubts.join('; ')}.`] : []),
        ...(cut > 0 ? [`${share} reached the trainer's length limit, and are scored without an end token.`] : []),
      ];
      return {
        ...read,
        origin: { ...read.origin, textSource: 'checkpoint', dump: source, ...(approximate && { approximate }) },
        samples,
        grades: read.truth && gradesOf(ended.samples, read.truth.answers, tokenized.tokenizer),
        warnings: [
          ...tokenized.warnings,
          ...read.warnings,
          ...notes.map((note) => `${read.origin.name}: ${note}`),
          ...warnings,
        ],
      };
    });
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    // A damaged dump costs only the result of the checkpoint that wrote it.
    throw new InputError(
      error.message.replaceAll(file, () => dump.place),
      error.code,
      checkpoint.folder,
    );
  } finally {
    if (scratch) rmSync(scratch, { recursive: true, force: true });
  }
}

/** The sets that the checkpoint wrote, joined with those that all checkpoints share. On-task sets come first. */
export async function withOwnSetsOf(
  checkpoint: Model,
  job: KlJob,
  prepared: Limits,
  shared: TokenizedSet[],
): Promise<TokenizedSet[]> {
  const sets: TokenizedSet[] = [];
  for (const set of job.ownSets ?? []) sets.push(...(await tokenizeOwnSet(set, checkpoint, job, prepared)));
  const rank = ({ origin }: TokenizedSet): number => Number(origin.role === 'off-task');
  return [...sets, ...shared].sort((first, second) => rank(first) - rank(second));
}
