import type { Command } from 'commander';
import { basename } from 'node:path';
import { csvLine } from '../../base/csv';
import { inputError } from '../../base/errors';
import { toJson } from '../../base/json';
import { gradeNote } from '../../results/grading/labels';
import { responseLabel, textLabel } from '../../results/kl/labels';
import { KL_FORMULAS, type KlResult } from '../../results/kl/result';
import { openResult } from '../../store/results';
import type { Setup } from '../../store/setups';
import { samplesByPrompt, withSamples } from '../../store/samples';
import { chooseSetup, savedResultCommand, savedSetupsFor, type SubjectFlags } from '../flags/subject';
import { indented } from '../output/preview';
import { printLongResult } from '../output/terminal';
import { printable, type Format } from '../output/text';

type Cell = string | number | boolean | null | number[] | string[];

/** The field names are those that RunLens reads in a set, so the output can be scored again as given text. */
function recordsOf({ name, step, sets }: KlResult, isGraded: boolean): Record<string, Cell>[] {
  return sets.flatMap((set) =>
    samplesByPrompt(set).flatMap(({ prompt, samples }) =>
      samples.map(({ response, ...sample }) => ({
        ...{ checkpoint: name, step, set: set.name, role: set.role, textSource: set.textSource, line: sample.line },
        ...{ prompt: prompt.text, response: response.text, stopped: response.stopped, tokens: sample.tokens },
        ...Object.fromEntries(KL_FORMULAS.map((formula) => [formula, sample[formula]])),
        ...{ prompt_ids: prompt.ids, completion_ids: response.ids },
        ...(isGraded && {
          verdict: sample.grade?.verdict ?? null,
          extracted: sample.grade?.answer ?? null,
          ground_truth: sample.truth?.length === 1 ? sample.truth[0] : (sample.truth ?? null),
        }),
      })),
    ),
  );
}

function blocksOf({ name, sets }: KlResult): string[] {
  return sets.flatMap((set) =>
    samplesByPrompt(set).map(({ line, prompt, samples }) =>
      [
        printable(`== ${name}, ${set.name} (${textLabel(set)}), ${basename(set.file ?? set.name)}:${line}`),
        indented(prompt.text),
        ...samples.flatMap((sample) => [
          printable(`-> ${responseLabel(sample)}${gradeNote(sample)}`),
          indented(sample.response.text),
        ]),
      ].join('\n'),
    ),
  );
}

/** It holds one result at a time. */
function* formatSamples(run: string, { description, results }: Setup<'kl'>, format: Format): Generator<string> {
  const cell = (value: Cell): string | number | null =>
    Array.isArray(value) || typeof value === 'boolean' ? JSON.stringify(value) : value;
  const isGraded = results.some(({ sets }) => sets.some(({ grading }) => grading));
  let isFirst = true;
  yield format === 'table' ? printable(description) : format === 'json' ? '[' : '';
  for (const saved of results) {
    const result = openResult(run, saved);
    if (format === 'table') for (const block of blocksOf(result)) yield `\n\n${block}`;
    else
      for (const record of recordsOf(result, isGraded)) {
        if (format === 'json') yield `${isFirst ? '' : ','}\n${toJson(record)}`;
        else yield `${isFirst ? csvLine(Object.keys(record)) : ''}\n${csvLine(Object.values(record).map(cell))}`;
        isFirst = false;
      }
  }
  if (format === 'json') yield '\n]';
}

async function samplesCommand(typed: string, { setup, format }: SubjectFlags): Promise<void> {
  const { run, ...saved } = await savedSetupsFor(typed);
  const setups = withSamples(saved.setups);
  if (setups.length === 0)
    throw inputError(
      typed,
      'no sampled responses are saved for this checkpoint or run',
      'Run runlens kl on a set of prompts, or with --text checkpoint',
    );
  await printLongResult(formatSamples(run, chooseSetup(typed, setups, setup), format));
}

export function addSamplesCommand(program: Command): void {
  savedResultCommand(program, 'samples', 'show the responses that were sampled for saved KL results').action(
    samplesCommand,
  );
}
