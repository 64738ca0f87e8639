/** `--as-trained`, and the warnings that are given without it. */
import { basename } from 'node:path';
import { inputError, onceEach } from '../../base/errors';
import { groupByRun } from '../../checkpoints/runFolder';
import { isDumpKind } from '../../protocol/jobs';
import { differingOptions, onTaskSetsOf, optionLabel, usableOptions, withOptions } from '../asTrained';
import { argumentsOf } from '../commandLine';
import { keyOf } from '../options';
import type { RequestOf } from '../request';
import { caveatsOf, type TrainedOption } from '../../runs/training/asTrained';
import { TrainerSettings } from '../../runs/training/trainerSettings';
import type { SetupChoices, Teller } from './choices';

/** What the user chose always wins. */
export async function applyTraining(
  request: RequestOf<'kl'>,
  choices: SetupChoices,
  { note, warn }: Teller,
): Promise<RequestOf<'kl'>> {
  const runs = [...groupByRun(request.checkpoints).keys()].map((run) => new TrainerSettings(run));
  const optionsOfRun = (settings: TrainerSettings): TrainedOption[] =>
    usableOptions(settings, (option) => keyOf(option) in choices.options);
  for (const settings of runs) {
    for (const warning of settings.warnings)
      warn(`${basename(settings.run)} has a config file that cannot be read. ${warning}`);
    caveatsOf(settings).reference.forEach(warn);
  }
  if (!choices.asTrained) {
    for (const settings of choices.isWhole ? [] : runs) {
      const differing = (await differingOptions(request, optionsOfRun(settings))).map(optionLabel).join(', ');
      if (differing)
        warn(
          `${basename(settings.run)} was trained with different settings: ${differing}. To use them, score with the run's own settings (--as-trained).`,
        );
    }
    return request;
  }

  const all: RequestOf<'kl'>[] = [];
  const notes = onceEach(note);
  for (const settings of runs) {
    const options = optionsOfRun(settings);
    const own = withOptions(await withTrainedSets(request, settings, choices, { note: notes, warn }), options);
    for (const option of options) notes(`As trained: ${optionLabel(option)}`);
    if (all.push(own) > 1 && argumentsOf(own).join() !== argumentsOf(all[0]).join())
      throw inputError(
        settings.run,
        `this run was trained with different data or settings from ${runs[0].run}`,
        'Score the runs separately, or set the options that differ explicitly',
      );
  }
  return all[0];
}

/** Adds the run's data if the user gave no on-task set. With no set at all, the request has the built-in off-task one. */
async function withTrainedSets(
  request: RequestOf<'kl'>,
  settings: TrainerSettings,
  { reading: { columns, splitBy }, options }: SetupChoices,
  { note, warn }: Teller,
): Promise<RequestOf<'kl'>> {
  if (isDumpKind(request.text?.source) || request.sets.some(({ role }) => role === 'on-task')) return request;
  const { sets, missing, areRollouts } = await onTaskSetsOf(settings);
  if (sets.length === 0) {
    const data =
      missing.length > 0
        ? `this run's training data is not in a file on this machine: ${missing.join(', ')}`
        : "this run's files do not name its training data";
    throw inputError(
      settings.run,
      `${data}, and it saved no rollouts`,
      'Add a file of its prompts as an on-task set (--on-task)',
    );
  }
  for (const each of missing) warn(`${each} is not a file on this machine, so it is skipped.`);
  if (!areRollouts) caveatsOf(settings).prompts.forEach(warn);
  for (const { set, origin } of sets) note(`As trained: on-task ${set.file} (${origin})`);
  const onTask = sets.map(({ set }) => ({ ...set, splitBy, columns: { ...set.columns, ...columns } }));
  const source = areRollouts && !('text' in options) ? 'reference' : request.text?.source;
  return { ...request, sets: [...onTask, ...request.sets], text: { ...request.text, source } };
}
