/** Writes a setup into runlens.yaml, and leaves the user's comments and other setups as they are. */
import { accessSync, constants, lstatSync } from 'node:fs';
import { basename, dirname, isAbsolute, relative, resolve, sep } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { isMap, isNode, isScalar, stringify, YAMLMap, type Document, type Pair } from 'yaml';
import { inputError, messageOf } from '../../base/errors';
import { isObject, type JsonObject } from '../../base/json';
import { hubIdOf, isHubId } from '../../checkpoints/hub/cache';
import { locateTypedModel, type LocalModel } from '../../checkpoints/locate';
import { isInside } from '../../files/folders';
import { readText, realPathOf, statOf } from '../../files/read';
import { writeAtomically } from '../../files/write';
import type { SetRequest, SetupRequest } from '../../protocol/jobs';
import { ROLES } from '../../results/kl/result';
import { placeIn, setupsIn, withProjectDocument } from '../projectSetups';
import type { Reading, SetupChoices } from './choices';
import { BUILT_IN, folderOf, readingKeys } from './keys';
import { isNamedByRun } from './reference';

/** No line is folded, so that the user's long lines stay as they are. */
const STYLE = { lineWidth: 0, flowCollectionPadding: false, doubleQuotedMinMultiLineLength: Infinity };

/** With forward slashes, since the file may be committed on Windows and read on Linux. */
function pathFrom(file: string, path: string): string {
  const route = relative(isInside(dirname(file), path) ? dirname(file) : folderOf(file), path);
  const text = route.split(sep).join('/') || '.';
  return text === BUILT_IN || text.startsWith('~') ? `./${text}` : text;
}

/** A hub id where that leads to the same files. A folder starts with a dot, so that it is never taken for an id. */
function referenceText(file: string, { name, path }: LocalModel): string {
  const leadsThere = (id: string): boolean =>
    isHubId(id) && !statOf(resolve(folderOf(file), id)) && locateTypedModel(id, folderOf(file))?.path === path;
  const route = pathFrom(file, path);
  const id = [name, `${hubIdOf(path) ?? ''}@${basename(path)}`].find(leadsThere);
  return id ?? (isAbsolute(route) || /^\.\.?(\/|$)/.test(route) ? route : `./${route}`);
}

function setItem(file: string, set: SetRequest, inherited: Reading): string | JsonObject {
  const path = set.file === null ? BUILT_IN : pathFrom(file, set.file);
  const own = { ...readingKeys(set, inherited), ...(set.parts && { parts: set.parts }) };
  return Object.keys(own).length > 0 ? { file: path, ...own } : path;
}

/** The keys that state `choices` in this file. `reference` is left out if each run is to use its own. */
export function keysToWrite(file: string, choices: SetupChoices, reference: LocalModel | undefined): JsonObject {
  const sets = ROLES.flatMap((role): [string, unknown][] => {
    const items = choices.sets.filter((set) => set.role === role).map((set) => setItem(file, set, choices.reading));
    return items.length === 0 ? [] : [[role, items.length === 1 ? items[0] : items]];
  });
  return {
    ...(reference && { ref: referenceText(file, reference) }),
    ...Object.fromEntries(sets),
    ...readingKeys(choices.reading),
    ...(choices.asTrained && { 'as-trained': true }),
    ...choices.options,
  };
}

/** A reference that was only guessed or remembered is written down, or the name could later mean another one. */
export function referenceToWrite(
  choices: SetupChoices,
  request: SetupRequest<'kl' | 'diffusion'>,
  checkpoints: string[],
): LocalModel | undefined {
  if (request.kind === 'diffusion')
    return request.reference === null ? undefined : { name: '', path: request.reference };
  return choices.reference || !isNamedByRun(request.reference, checkpoints) ? request.reference : undefined;
}

/** Edits are made without YAML's types, so that the user's `007` or `1e-1` is written back as it was. */
function untyped(text: string, file: string): Document {
  return withProjectDocument(text, file, (document) => document, 'failsafe');
}

function nameOf({ key }: Pair): string {
  return String(isScalar(key) ? key.value : key);
}

function replaceValue(pair: Pair, value: unknown): void {
  const { value: old } = pair;
  if (isNode(old) && isNode(value)) Object.assign(value, { comment: old.comment, commentBefore: old.commentBefore });
  pair.value = value;
}

/** The mapping under the key of `fresh`, if there is one to edit. Otherwise `fresh` is put there whole. */
function mappingToEdit(parent: YAMLMap, fresh: Pair): YAMLMap | undefined {
  const pair = parent.items.find((each) => nameOf(each) === nameOf(fresh));
  if (isMap(pair?.value) && pair.value.items.length > 0 && (fresh.value as YAMLMap).items.length > 0) return pair.value;
  if (pair) replaceValue(pair, fresh.value);
  else parent.items.push(fresh);
  return undefined;
}

function edited(text: string, file: string, name: string, keys: JsonObject): string {
  // Texts that PyYAML would read as something else are quoted too, and the reader asks for that.
  const style = { ...STYLE, blockQuote: false, compat: 'yaml-1.1', aliasDuplicateObjects: false };
  const [top] = (untyped(stringify({ setups: new Map([[name, keys]]) }, style), file).contents as YAMLMap).items;
  const [fresh] = (top.value as YAMLMap).items;
  const document = untyped(text, file);
  if (!isMap(document.contents)) {
    const { comment, commentBefore } = document.contents ?? {};
    document.contents = Object.assign(new YAMLMap(), { comment, commentBefore });
  }
  const setups = mappingToEdit(document.contents as YAMLMap, top);
  const setup = setups && mappingToEdit(setups, fresh);
  if (setup) {
    const old = withProjectDocument(text, file, (typed) => typed.toJS() as { setups: JsonObject }).setups[name];
    setup.items = setup.items.filter((pair) => Object.hasOwn(keys, nameOf(pair)));
    for (const pair of (fresh.value as YAMLMap).items) {
      const key = nameOf(pair);
      const present = setup.items.find((each) => nameOf(each) === key);
      if (!present) setup.items.push(pair);
      else if (!isObject(old) || !isDeepStrictEqual(old[key], keys[key])) replaceValue(present, pair.value);
    }
  }
  return document.toString(STYLE);
}

/** The file's text with the setup added or replaced. It is read back, since other setups may borrow from this one. */
export function textWithSetup(text: string, file: string, name: string, keys: JsonObject): string {
  const [own] = setupsIn(JSON.stringify({ setups: { [name]: keys } }), file);
  const byName = (setups: (typeof own)[]): unknown => new Map(setups.map((setup) => [setup.name, setup]));
  const wanted = byName([...setupsIn(text, file), own]);
  try {
    const changed = edited(text, file, name, keys);
    if (isDeepStrictEqual(byName(setupsIn(changed, file)), wanted))
      return text.includes('\r\n') ? changed.replaceAll('\n', '\r\n') : changed;
  } catch {
    // An anchor that went with the old value is still in use.
  }
  const cause = 'saving this setup would change other parts of the file that refer to it';
  throw inputError(placeIn(file, ['setups', name]), cause, 'Save it under another name, or edit the file');
}

/**
 * Refuses now what could not be saved, and returns the function that saves. That one reads the file again, since the
 * user may have edited it while the job ran.
 */
export function prepareToSave(file: string, name: string, keys: JsonObject): () => 'added' | 'replaced' {
  const oldText = (): string => (lstatSync(file, { throwIfNoEntry: false }) ? readText(file) : '');
  const writing = (work: (target: string) => void): void => {
    try {
      // A link stays a link.
      work(realPathOf(file));
    } catch (error) {
      throw inputError(
        file,
        `this file cannot be written (${messageOf(error)})`,
        'Check its permissions and the free disk space',
      );
    }
  };
  textWithSetup(oldText(), file, name, keys);
  writing((target) => [dirname(target), target].filter(statOf).forEach((path) => accessSync(path, constants.W_OK)));
  return () => {
    const old = oldText();
    const text = textWithSetup(old, file, name, keys);
    writing((target) => writeAtomically(target, text));
    return setupsIn(old, file).some((setup) => setup.name === name) ? 'replaced' : 'added';
  };
}
