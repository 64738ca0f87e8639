import { basename } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { inputError } from '../../base/errors';
import { countOf } from '../../base/format';
import { isObject } from '../../base/json';
import { tag, type Markup } from '../../base/markup';
import { gradeNote } from '../../results/grading/labels';
import { responseLabel, samplingLabel, textLabel } from '../../results/kl/labels';
import type { KlResult, SetResult } from '../../results/kl/result';
import { resultKeyOf } from '../../results/result';
import { openResult } from '../../store/results';
import { samplesByPrompt, withSamples } from '../../store/samples';
import { loadSetups, narrowedTo, runMeantBy } from '../../store/setups';
import { notices, type TextPage } from '../panels/textPage';
import { pick } from '../prompts/pick';
import { selectedPaths } from '../prompts/selection';

function setSection(set: SetResult): Markup[] {
  const groups = samplesByPrompt(set);
  if (groups.length === 0) return [];
  const prompts = groups.map(({ line, prompt, samples }) => [
    tag('h3', {}, `${basename(set.file ?? set.name)}:${line}`),
    tag('pre', {}, prompt.text),
    samples.map((sample) =>
      tag(
        'div',
        { class: 'under' },
        tag('h3', {}, responseLabel(sample) + gradeNote(sample)),
        tag('pre', { class: 'response' }, sample.response.text),
      ),
    ),
  ]);
  const heading = `${set.name} (${set.role}): ${textLabel(set)}, ${countOf(groups.length, 'prompt')}`;
  return [tag('details', { open: '' }, tag('summary', {}, heading), prompts)];
}

async function pickResult(folder: string, wanted: unknown): Promise<KlResult> {
  const run = runMeantBy(folder);
  const { setups, problems } = loadSetups(run, 'kl');
  const all = withSamples(narrowedTo(setups, folder)).flatMap(({ name, description, results }) =>
    results.toReversed().map((result) => ({ label: result.name, description: name, detail: description, result })),
  );
  const items = all.filter(({ result }) => !isObject(wanted) || isDeepStrictEqual(resultKeyOf(result), wanted));
  if (items.length === 0) {
    const cause = `no sampled responses have been saved${problems.length > 0 ? ` (${problems[0]})` : ''}`;
    throw inputError(folder, cause, 'Run "Compute KL vs reference" on a set of prompts first');
  }
  const options = {
    title: `Sampled responses: ${basename(folder)}`,
    placeHolder: 'Result to show',
    matchOnDetail: true,
  };
  return openResult(run, (items.length === 1 ? items[0] : await pick(items, options)).result);
}

/** A run's page passes the key of the result that it shows as `wanted`. */
export async function showSamples(page: TextPage, clicked: unknown, wanted: unknown): Promise<void> {
  const [folder] = await selectedPaths('Checkpoint or run', clicked, undefined);
  const { name, reference, sampling, sets, warnings } = await pickResult(folder, wanted);
  page.show(`RunLens: samples of ${name}`, [
    tag('h1', {}, `Sampled responses for the KL of ${name} vs ${reference.name}`),
    tag('p', { class: 'quiet' }, sampling ? samplingLabel(sampling) : ''),
    ...notices(warnings),
    ...sets.flatMap(setSection),
  ]);
}
