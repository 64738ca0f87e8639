import { isPair, isScalar, Lexer, parseDocument, visit, type Document } from 'yaml';
import { inputError, InputError, messageOf } from '../base/errors';

const MOST_TOKENS = 200_000;
const MOST_ALIASES = 1000;
const RESTORE = "Restore the run's original config";

type YamlOptions = Parameters<typeof parseDocument>[1];

/** The parser takes a kilobyte for each token, and searches the whole document for each alias. */
function requireWithinLimits(text: string, file: string, nextStep: string): void {
  let [tokens, aliases] = [0, 0];
  for (const token of new Lexer().lex(text)) {
    if (++tokens > MOST_TOKENS || (token[0] === '*' && ++aliases > MOST_ALIASES))
      throw inputError(file, 'this file is over the limit of 200,000 tokens or 1,000 aliases for YAML', nextStep);
  }
}

export function lineAt(text: string, offset = 0): number {
  return text.slice(0, offset).split('\n').length;
}

/** The keys that lead to a node, given the ancestors that `visit` hands over. */
export function keysTo(ancestors: readonly unknown[]): string[] {
  return ancestors.filter(isPair).map(({ key }) => String(isScalar(key) ? key.value : key));
}

/** The first key that a mapping holds twice, after the keys that lead to it. */
export function duplicateIn(document: Document): { keys: string[]; offset?: number } | undefined {
  let found: ReturnType<typeof duplicateIn>;
  visit(document, {
    Map(_, { items }, ancestors) {
      const seen = new Set<unknown>();
      for (const key of items.map((pair) => pair.key).filter(isScalar)) {
        if (seen.has(key.value)) found ??= { keys: [...keysTo(ancestors), String(key.value)], offset: key.range?.[0] };
        seen.add(key.value);
      }
    },
  });
  return found;
}

/** The library quotes the text that it stumbles on, which may be a password that starts with *, ! or |. */
const withoutQuoted = (message: string): string => message.replace(/: .*|(?<=escape sequence) .*/s, '').slice(0, 200);

/** Hands the parsed document to `use`, since a bad alias or merge shows only when its values are taken. */
export function withYamlDocument<Value>(
  text: string,
  { file, nextStep, ...options }: { file: string; nextStep: string } & YamlOptions,
  use: (document: Document) => Value,
): Value {
  const { stackTraceLimit } = Error;
  try {
    requireWithinLimits(text, file, nextStep);
    // The library goes on after an error, and every token may be one. Their stacks would take most of its time.
    Error.stackTraceLimit = 0;
    // The library's own duplicate check and error positions take quadratic time, so both are off.
    const document = parseDocument(text, {
      merge: true,
      logLevel: 'error',
      uniqueKeys: false,
      prettyErrors: false,
      ...options,
    });
    for (const { pos, message } of document.errors)
      throw new Error(`${withoutQuoted(message)} at line ${lineAt(text, pos[0])}`);
    return use(document);
  } catch (error) {
    throw error instanceof InputError
      ? error
      : inputError(file, `this file is not valid YAML (${withoutQuoted(messageOf(error))})`, nextStep);
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** `asOmegaConf` reads YAML 1.1 and refuses a duplicate key. Otherwise the last duplicate wins. */
export function parseYaml(text: string, file: string, asOmegaConf = false): unknown {
  return withYamlDocument(text, { file, nextStep: RESTORE, version: asOmegaConf ? '1.1' : '1.2' }, (document) => {
    const duplicate = asOmegaConf && duplicateIn(document);
    if (duplicate) throw new Error(`duplicate key at line ${lineAt(text, duplicate.offset)}`);
    return document.toJS() as unknown;
  });
}
