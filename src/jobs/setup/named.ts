/** Finds the setup that a name stands for, and puts typed flags over it. */
import { basename } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { inputError } from '../../base/errors';
import { locateTypedModel } from '../../checkpoints/locate';
import { readText } from '../../files/read';
import type { SetRequest } from '../../protocol/jobs';
import { ROLES } from '../../results/kl/result';
import { keyOf, setupOptionsOf, valueIn } from '../options';
import { placeIn, PROJECT_FILE, projectFileOf, setupsIn, type ProjectSetups } from '../projectSetups';
import { savedSetupNamed, savedSetupsOf, type SavedSetup } from '../savedSetups';
import { readingWith, type SetupChoices } from './choices';
import { BUILT_IN, readingKeys } from './keys';

export type PolicyKind = 'kl' | 'diffusion';

export interface NamedSetup {
  name: string;
  /** The runlens.yaml that holds it, or the run that it is saved in. */
  place: string;
  choices: SetupChoices;
  /** Only for one that a run has been scored under. An older release kept no request, so then only its reference is known. */
  saved?: SavedSetup<PolicyKind>;
}

/** Equal for choices that give the same job on any run. */
function meaningOf({ reference, sets, reading, asTrained, options }: SetupChoices): unknown {
  const model = reference && ('path' in reference ? reference : locateTypedModel(reference.text, reference.folder));
  const setOf = (set: SetRequest): unknown => [set.file, readingKeys(set), set.parts];
  return [
    model?.path ?? model?.name ?? (reference && 'text' in reference && [reference.folder, reference.text]),
    ROLES.map((role) => sets.filter((set) => set.role === role).map(setOf)),
    readingKeys(reading),
    asTrained,
    // With as-trained, a default that is spelled out keeps the run's own value away.
    setupOptionsOf('kl').map((option) => options[keyOf(option)] ?? (asTrained ? undefined : option.default)),
  ];
}

export function isSameSetup(first: SetupChoices, second: SetupChoices): boolean {
  return isDeepStrictEqual(meaningOf(first), meaningOf(second));
}

/** Typed sets replace the setup's sets of their role. Typed columns apply to all its sets. */
export function withFlags(setup: SetupChoices, typed: SetupChoices): SetupChoices {
  const kept = setup.sets.filter(({ role }) => !typed.sets.some((set) => set.role === role));
  return {
    ...setup,
    reference: typed.reference ?? setup.reference,
    sets: [...kept.map((set) => ({ ...set, ...readingWith(set, typed.reading) })), ...typed.sets],
    reading: readingWith(setup.reading, typed.reading),
    asTrained: setup.asTrained || typed.asTrained,
    options: { ...setup.options, ...typed.options },
  };
}

/** A key that would be ignored is refused, unless it only spells out a default. */
function requireDiffusionKeys({ name, place, choices: { sets, reading, asTrained, options } }: NamedSetup): void {
  const applying = setupOptionsOf('diffusion');
  const changed = setupOptionsOf('kl').filter(
    (option) => !applying.includes(option) && (options[keyOf(option)] ?? option.default) !== option.default,
  );
  const [misfit] = [
    ...changed.map(keyOf),
    ...[reading, ...sets].flatMap((each) => Object.keys(readingKeys(each))),
    ...(asTrained ? ['as-trained'] : []),
    ...(sets.some(({ file }) => file === null) ? [BUILT_IN] : []),
  ];
  if (misfit)
    throw inputError(
      placeIn(place, ['setups', name]),
      `"${misfit}" does not apply to a diffusion policy`,
      'Remove it, or use another setup',
    );
}

function choicesOfSaved({ request, reference: used }: SavedSetup<PolicyKind>): SetupChoices {
  const whole = { asTrained: false, isNamed: true, isWhole: true };
  if (!request) return { ...whole, reference: used, sets: [], reading: {}, options: {} };
  const { reference } = request;
  const sets: SetRequest[] = request.sets;
  const [{ columns, splitBy } = {} as SetRequest, ...others] = sets.filter(({ file }) => file !== null);
  const isShared = others.every((set) => Object.keys(readingKeys(set, { columns, splitBy })).length === 0);
  const options = setupOptionsOf(request.kind).flatMap((option): [string, unknown][] => {
    const value = valueIn(request, option) ?? option.default;
    return value === option.default ? [] : [[keyOf(option), value]];
  });
  return {
    ...whole,
    reference:
      typeof reference === 'string' ? { name: basename(reference), path: reference } : (reference ?? undefined),
    sets,
    reading: isShared ? { columns, splitBy } : {},
    options: Object.fromEntries(options),
  };
}

/** Several runs are scored under one setup, so the name must not mean two. */
function agreedAmong(
  found: NamedSetup[],
  typed: string,
  isSame: (other: NamedSetup) => boolean,
): NamedSetup | undefined {
  const other = found.find((each) => !isSame(each));
  if (!other) return found.at(0);
  throw inputError(
    `--setup ${typed}`,
    `this name refers to different setups in ${found[0].place} and ${other.place}`,
    'Score the runs separately, or make the two setups identical',
  );
}

/** A run's runlens.yaml comes first, then that of `folder`, and then what the runs have been scored under. */
export function namedSetup(typed: string, runs: string[], kind: PolicyKind, folder: string): NamedSetup {
  const read = new Map<string, ProjectSetups>();
  const inFileOf = (path: string): NamedSetup | undefined => {
    const file = projectFileOf(path);
    if (file === undefined) return undefined;
    if (!read.has(file)) read.set(file, { file, setups: setupsIn(readText(file), file) });
    const choices = read.get(file)?.setups.find(({ name }) => name.normalize() === typed.normalize());
    return choices && { name: choices.name, place: file, choices };
  };
  const written = runs.flatMap((run) => inFileOf(run) ?? inFileOf(folder) ?? []);
  const inFile = agreedAmong(written, typed, ({ choices }) => isSameSetup(choices, written[0].choices));
  if (inFile && kind === 'diffusion') requireDiffusionKeys(inFile);
  if (inFile) return inFile;

  const stored = runs.flatMap((run): NamedSetup[] => {
    const saved = savedSetupNamed(run, kind, typed);
    return saved ? [{ name: saved.name, place: run, choices: choicesOfSaved(saved), saved }] : [];
  });
  const inStore = agreedAmong(stored, typed, ({ saved }) => saved?.id === stored[0].saved?.id);
  if (inStore) return inStore;

  const names = [
    ...[...read.values()].flatMap(({ setups }) => setups),
    ...runs.flatMap((run) => savedSetupsOf(run, kind)),
  ].map(({ name }) => name);
  const places = read.size > 0 ? [...read.keys()].join(' or ') : `any ${PROJECT_FILE}`;
  const known = [...new Set(names)].map((name) => `"${name}"`).join(', ');
  throw inputError(
    `--setup ${typed}`,
    `there is no such setup in ${places} or among the setups saved for ${runs.length > 1 ? 'these runs' : runs[0]}`,
    known ? `Choose one of ${known}` : 'Create one by adding --save-setup NAME to runlens kl',
  );
}
