/** The ways in which the screen can be filled in, each saying where its values came from. */
import type { ModelLocation } from '../../checkpoints/locate';
import type { SetRequest, SourceChoice } from '../../protocol/jobs';
import type { Preset } from '../../protocol/start';
import type { Proposal } from '../../runs/training/reference';
import type { TrainerSettings } from '../../runs/training/trainerSettings';
import type { Choices } from '../../store/choices';
import { usableOptions } from '../asTrained';
import { keyOf, optionsOf, type OptionsOf } from '../options';
import type { RequestOf } from '../request';
import { optionTexts, textOf } from './fields';
import type { OwnSets } from './ownSets';
import { referenceText } from './reference';

/** A preset, with the model that its reference's text stands for. */
export type Filling = Preset & { model?: ModelLocation };

interface Options {
  texts: Record<string, string>;
  origins: Record<string, string>;
}

const LAST_TIME = 'chosen last time';

function originsOfSets(sets: SetRequest[], origin: string): Record<string, string> {
  return Object.fromEntries(sets.map(({ file }) => [file ?? '', origin]));
}

/** The editor's settings where the user has changed them, then the run's own if it is given, then the defaults. */
export function usualOptions(settings: OptionsOf<'kl'>, trainer?: TrainerSettings): Options {
  const texts = optionTexts(settings);
  const changed = optionsOf('kl').filter((option) => texts[keyOf(option)] !== textOf(option));
  const origins = Object.fromEntries(changed.map((each) => [keyOf(each), `the setting runlens.${each.setting}`]));
  const trained = trainer ? usableOptions(trainer, (option) => changed.includes(option)) : [];
  for (const option of optionsOf('kl')) {
    const own = trained.find((each) => keyOf(each) === keyOf(option));
    if (own) [texts[keyOf(option)], origins[keyOf(option)]] = [textOf(option, own.value), own.origin];
  }
  return { texts, origins };
}

function withText({ texts, origins }: Options, text: SourceChoice | undefined, origin: string): Options {
  return text ? { texts: { ...texts, text }, origins: { ...origins, text: origin } } : { texts, origins };
}

/** A guess is filled in only if it is the one candidate, since a wrong reference gives a believable wrong KL. */
export function presetOfRun(id: string, label: string, proposals: Proposal[], own: OwnSets, usual: Options): Filling {
  const model = proposals.length === 1 || proposals.at(0)?.guess === false ? proposals[0] : undefined;
  const { texts, origins } = withText(usual, own.text, "only the prompts of the run's rollouts are used");
  return {
    id,
    label,
    model,
    reference: model ? referenceText(model) : '',
    sets: own.sets.map(({ set }) => set),
    options: texts,
    origins: {
      reference: model?.source ?? '',
      sets: Object.fromEntries(own.sets.map(({ set, origin }) => [set.file ?? '', origin])),
      options: origins,
    },
    scored: [],
    notes: [
      ...(model?.guess ? ['The reference is a guess. Make sure that training started from this model.'] : []),
      ...own.notes,
    ],
  };
}

export function presetOfChoices({ reference, sets, text }: Choices, usual: Options, origin = LAST_TIME): Filling {
  const { texts, origins } = withText(usual, text === usual.texts.text ? undefined : text, origin);
  return {
    id: 'last',
    label: 'The reference and sets chosen last time',
    model: reference,
    reference: referenceText(reference),
    sets,
    options: texts,
    origins: { reference: origin, sets: originsOfSets(sets, origin), options: origins },
    scored: [],
    notes: [],
  };
}

/** A setup holds all its options, so neither the editor's settings nor the run's own go into it. */
export function presetOfSetup(
  about: Pick<Preset, 'id' | 'label' | 'named' | 'scored'>,
  request: Partial<RequestOf<'kl'>> & { sets: SetRequest[] },
  model: ModelLocation | undefined,
  origin: string,
): Filling {
  const options = optionTexts(request);
  const set = optionsOf('kl').filter((option) => options[keyOf(option)] !== textOf(option));
  return {
    ...about,
    model,
    reference: model ? referenceText(model) : '',
    sets: request.sets,
    options,
    origins: {
      reference: origin,
      sets: originsOfSets(request.sets, origin),
      options: Object.fromEntries(set.map((option) => [keyOf(option), origin])),
    },
    notes: [],
  };
}
