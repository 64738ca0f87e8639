// Rewrites a tokenizer.json wherever @huggingface/tokenizers would read it differently from the Rust original.
import { inputError } from '../../base/errors';
import { isObject, type JsonObject } from '../../base/json';

const GPT2_WORDS = String.raw`'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`;

/**
 * The library's built-in patterns use JavaScript's \s and \d, which differ from the Rust original's on U+0085, U+FEFF
 * and non-ASCII digits. Its Split step translates patterns faithfully, so those steps are restated as splits.
 */
function withExactPatterns(step: unknown, file: string): unknown {
  if (!isObject(step)) return step;
  const split = (pattern: string): JsonObject => ({
    type: 'Split',
    pattern: { Regex: pattern },
    behavior: 'Isolated',
    invert: false,
  });
  if (Array.isArray(step.pretokenizers))
    return { ...step, pretokenizers: step.pretokenizers.map((inner) => withExactPatterns(inner, file)) };
  if (step.type === 'Digits') return split(step.individual_digits ? String.raw`\p{N}` : String.raw`\p{N}+`);
  if (step.type === 'ByteLevel' && step.use_regex !== false && !step.add_prefix_space) {
    return { type: 'Sequence', pretokenizers: [split(GPT2_WORDS), { ...step, use_regex: false }] };
  }
  // The library would silently treat any other behaviour as Removed or Isolated.
  if (step.type === 'Split' && step.behavior !== 'Removed' && step.behavior !== 'Isolated') {
    throw inputError(
      file,
      `the split behaviour ${String(step.behavior)} is not supported`,
      'Provide the sets as token ids, in "prompt_ids" and "completion_ids"',
    );
  }
  return step;
}

/** Recognises Gemma's tokenizer, which replaces every space and then has a split at spaces that does nothing. */
function onlyMarksSpaces({ normalizer, pre_tokenizer: step }: JsonObject, added: JsonObject[]): boolean {
  const atSpaces = (part: unknown, type: string): part is JsonObject =>
    isObject(part) && part.type === type && isObject(part.pattern) && part.pattern.String === ' ';
  const idle = step === null || (atSpaces(step, 'Split') && !step.invert);
  const matchesMarks = added.some(({ normalized, content }) => normalized && /[ ▁]/.test(String(content)));
  return atSpaces(normalizer, 'Replace') && normalizer.content === '▁' && idle && !matchesMarks;
}

/** Matches the whitespace that added tokens strip on either side, using Unicode's definition of whitespace. */
function swallowedSpace(tokens: JsonObject[]): RegExp | undefined {
  const patterns = tokens.flatMap(({ content, lstrip, rstrip }) => {
    const token = String(content).replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&');
    return [
      ...(rstrip ? [`(?<=${token})\\p{White_Space}+`] : []),
      ...(lstrip ? [`(?<!\\p{White_Space})\\p{White_Space}+(?=${token})`] : []),
    ];
  });
  return patterns.length > 0 ? new RegExp(patterns.join('|'), 'gu') : undefined;
}

/** The definition to load, and what to remove from a text before it is encoded. */
export function exactDefinition(
  definition: JsonObject,
  added: JsonObject[],
  file: string,
): { exact: JsonObject; swallowed: RegExp | undefined } {
  const steps = onlyMarksSpaces(definition, added)
    ? {
        normalizer: null,
        pre_tokenizer: { type: 'Metaspace', replacement: '▁', prepend_scheme: 'never', split: false },
      }
    : { pre_tokenizer: withExactPatterns(definition.pre_tokenizer, file) };
  const tokens = added.map((token) => (token.normalized ? token : { ...token, lstrip: false, rstrip: false }));
  return {
    exact: { ...definition, ...steps, added_tokens: tokens },
    swallowed: swallowedSpace(added.filter(({ normalized }) => !normalized)),
  };
}
