/** Reads runlens.yaml, in which a project names its setups. `setupRequestOf` makes a job's setup of one. */
import { lstatSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { isMap, isNode, isScalar, visit, type Document } from 'yaml';
import { errorOf, InputError, inputError } from '../base/errors';
import type { JsonObject } from '../base/json';
import { ancestorsOf } from '../checkpoints/locate';
import { requireShallow } from '../files/json';
import { isFolder, readText } from '../files/read';
import { duplicateIn, keysTo, lineAt, withYamlDocument } from '../files/yaml';
import { requireSetupName } from '../store/setupRecords';
import type { SetupChoices } from './setup/choices';
import { choicesIn } from './setup/keys';

export { setupRequestOf } from './setup/request';

export const PROJECT_FILE = 'runlens.yaml';
const LAYOUT = 'Write "setups:", each setup\'s name indented below it, and its keys indented below that';
const PLAIN_TAG = /^tag:yaml.org,2002:(str|int|float|bool|null|map|seq|merge)$/;
/** PyYAML reads these as booleans, and YAML 1.2 as texts. */
const YES_OR_NO = /^(yes|no|on|off)$/i;

export interface ProjectSetup extends SetupChoices {
  name: string;
}

export interface ProjectSetups {
  file: string;
  /** In the file's order. */
  setups: ProjectSetup[];
}

/** Such as `runlens.yaml, setup "math", key "seed"`. */
export function placeIn(file: string, [top, name, key]: string[]): string {
  if (top !== 'setups') return top === undefined ? file : `${file}, key "${top}"`;
  return `${file}${name === undefined ? '' : `, setup "${name}"`}${key === undefined ? '' : `, key "${key}"`}`;
}

function requirePlainData(document: Document, text: string, file: string): void {
  const duplicate = duplicateIn(document);
  if (duplicate) {
    const cause = `"${duplicate.keys.at(-1)}" appears twice, the second time at line ${lineAt(text, duplicate.offset)}`;
    throw inputError(placeIn(file, duplicate.keys.slice(0, -1)), cause, 'Rename or remove one of them');
  }
  visit(document, {
    Node(_, { tag }, ancestors) {
      if (tag && !PLAIN_TAG.test(tag))
        throw inputError(
          placeIn(file, keysTo(ancestors)),
          `the YAML tag ${tag} is not supported`,
          'Write the value without a tag',
        );
    },
  });
}

/** Beside "setups", a key may only hold anchors. Any other would look like a default and do nothing. */
function requireLayout({ contents }: Document, file: string): void {
  if (!contents || (isScalar(contents) && contents.value === null)) return;
  if (!isMap(contents)) throw inputError(file, 'the top level of this file is not a YAML mapping', LAYOUT);
  for (const { key, value } of contents.items) {
    let isUsed = String(key) === 'setups';
    if (isNode(value)) visit(value, { Value: (_, { anchor }) => void (isUsed ||= Boolean(anchor)) });
    if (!isUsed) throw inputError(file, `unknown top-level key "${String(key)}"`, LAYOUT);
  }
}

/** The file's values with YAML's own types. A scalar that has no sure meaning in JSON becomes an Error. */
function typedValuesOf(original: Document): { setups: Record<string, JsonObject> } {
  const document = original.clone();
  visit(document, {
    Scalar(position, node) {
      const { value, source } = node;
      const isUnsure =
        typeof value === 'number' ? !Number.isFinite(value) : node.type === 'PLAIN' && YES_OR_NO.test(String(value));
      if (position !== 'key' && isUnsure && !node.tag?.endsWith(':str')) node.value = new Error(source);
    },
  });
  return document.toJS() as ReturnType<typeof typedValuesOf>;
}

function sureValue(value: unknown, where: string): unknown {
  requireShallow(value, where);
  JSON.stringify(value, (_, item: unknown) => {
    if (!(item instanceof Error)) return item;
    const nextStep = 'Write true, false or a finite number, or put quotes around a string';
    throw inputError(where, `${item.message} is ambiguous in YAML`, nextStep);
  });
  return value;
}

/** The file's values as the texts that were written, so that `1.10` is not taken for `1.1`. */
function writtenValuesOf(document: Document): Map<string, unknown> | null | undefined {
  visit(document, {
    Scalar(position, node) {
      if (position === 'key') return;
      if (node.value !== null) node.value = node.source;
      else if (node.source === '') node.value = undefined;
    },
  });
  return document.toJS({ mapAsMap: true }) as ReturnType<typeof writtenValuesOf>;
}

export function withProjectDocument<Value>(
  text: string,
  file: string,
  use: (document: Document) => Value,
  schema: 'core' | 'failsafe' = 'core',
): Value {
  const nextStep = /(^ *|:)\u00a0/m.test(text)
    ? 'Replace the non-breaking spaces, which often come from copying a web page, with ordinary spaces'
    : 'Correct the file, and put quotes around any string that contains ": " or starts with a symbol';
  return withYamlDocument(text.replace(/\r\n?/g, '\n'), { file, nextStep, schema, stringKeys: true }, use);
}

/** Refuses the whole file if any of its setups is wrong. */
export function setupsIn(text: string, file: string): ProjectSetup[] {
  const [typed, written] = withProjectDocument(text, file, (document) => {
    requirePlainData(document, text.replace(/\r\n?/g, '\n'), file);
    requireLayout(document, file);
    return [typedValuesOf(document), writtenValuesOf(document)] as const;
  });
  const setups = written?.get('setups') ?? new Map();
  if (!(setups instanceof Map)) throw inputError(file, '"setups" must be a mapping from names to setups', LAYOUT);
  return Array.from(setups as Map<string, unknown>, ([name, keys]) => {
    const fault = errorOf(() => requireSetupName(name));
    if (fault) throw new InputError(`${file}, setup ${fault.message}`, fault.code, file);
    const where = placeIn(file, ['setups', name]);
    if (!(keys instanceof Map))
      throw inputError(
        where,
        'this setup has no keys',
        'Indent its keys below its name, or write {} to use the defaults',
      );
    const typedAt = (key: string, at: string): unknown => sureValue(typed.setups[name][key], at);
    return { name, ...choicesIn(keys as Map<string, unknown>, { file, where }, typedAt) };
  });
}

/** The nearest runlens.yaml at or above a path. A broken link counts, or a file further up would silently stand in. */
export function projectFileOf(path: string): string | undefined {
  return ancestorsOf(resolve(path))
    .filter(isFolder)
    .map((folder) => join(folder, PROJECT_FILE))
    .find((file) => lstatSync(file, { throwIfNoEntry: false }));
}

/** The setups of the nearest runlens.yaml at or above a run. It throws an InputError if that file is wrong. */
export function projectSetupsFor(run: string): ProjectSetups | undefined {
  const file = projectFileOf(run);
  return file === undefined ? undefined : { file, setups: setupsIn(readText(file), file) };
}
