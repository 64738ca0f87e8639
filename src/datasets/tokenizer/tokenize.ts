import { inputError } from '../../base/errors';
import type { TextOptions } from '../../protocol/jobs';
import type { Grade, SetOrigin, TokenText } from '../../results/kl/result';
import type { Dataset } from '../dataset';
import { placeOf } from '../formats/rowFile';
import type { RowContent } from '../rows/row';
import { scoredCount, type Sample } from '../sample';
import { explainingTemplate, RowTokenizer, type TextTools } from './rowTokens';

export interface TokenizedSet extends Omit<Dataset, 'rows'> {
  /** If responses are still to be sampled, each sample has its context and no segment. */
  samples: Sample[];
  /** The tokens with which the chat template would close those responses. */
  closingIds: number[];
  /** Once responses are sampled: the contexts, by the samples' prompt numbers. */
  prompts?: TokenText[];
  /** Only of a dump, whose responses are graded before they are cut to the maximum length. */
  grades?: Grade[];
}

export interface TokenLimits {
  maxLength: number;
  vocabSize: number;
}

function promptOf(content: RowContent): unknown {
  switch (content.kind) {
    case 'pair':
      return content.prompt ? [content.earlier, content.prompt] : content;
    case 'ids':
      return content.promptIds.length > 0 ? content.promptIds : content;
    case 'text':
      return content;
    case 'messages':
      return content.messages.slice(
        0,
        content.messages.findIndex(({ role }, index) => role === 'assistant' && index >= content.scoredFrom),
      );
  }
}

/** Warns about prompts that are joined to their responses as plain text but seem to need a chat template. */
function plainPromptNotes({ rows, origin }: Dataset, { chat = 'auto', systemPrompt }: TextOptions): string[] {
  const pairs = rows.flatMap(({ content }) => (content.kind === 'pair' && content.style !== 'rollout' ? content : []));
  const runTogether = pairs.filter(
    ({ style, prompt, response }) => style === 'question' && /\S$/.test(prompt) && /^\S/.test(response ?? ''),
  );
  const advice = 'To apply the chat template, set "Chat template" or runlens.sets.chat to "always" (--chat always).';
  if (pairs.length > 0 && (systemPrompt || pairs.some(({ earlier }) => earlier.length > 0)))
    return [`The prompts are treated as plain text, so the system prompt and history are not used. ${advice}`];
  return chat === 'auto' && origin.textSource === 'given' && runTogether.length > rows.length / 2
    ? [`Each response directly follows its "${origin.columns?.prompt}", with no separator between them. ${advice}`]
    : [];
}

export function tokenizeSet(
  dataset: Dataset,
  tools: () => TextTools,
  { maxLength, vocabSize }: TokenLimits,
  options: TextOptions,
): TokenizedSet {
  const { name, file, textSource } = dataset.origin;
  const reader = new RowTokenizer(tools, options);
  const prompts = new Map<string, number>();
  const noted = new Map<string, { line: number }[]>();
  const samples = dataset.rows.map(({ line, content }): Sample => {
    const notes = new Set<string>();
    const where = placeOf(file ?? name, dataset.unit, line);
    const rendering = <T>(work: () => T): T =>
      explainingTemplate(tools, where, 'Fix the row, or provide it as "prompt" and "response" strings', work);
    const context =
      textSource === 'given' || content.kind === 'text' ? undefined : rendering(() => reader.contextOf(content, notes));
    if (context?.length === 0) throw inputError(where, 'this prompt is empty', 'Fix or remove the row');
    const whole = context ? [] : rendering(() => reader.segmentsOf(content, notes));
    for (const note of notes) {
      if (!noted.has(note)) noted.set(note, []);
      noted.get(note)?.push({ line });
    }
    const segments = whole.map(({ ids, start }) => ({ ids: ids.slice(0, maxLength), start })).filter(scoredCount);
    for (const ids of context ? [context] : segments.map((segment) => segment.ids)) {
      const id = ids.find((each) => each >= vocabSize);
      if (id === undefined) continue;
      const cause = `token id ${id} is outside the model's vocabulary of ${vocabSize}`;
      throw inputError(where, cause, "Use the model's own tokenizer");
    }
    const key = JSON.stringify(context ?? promptOf(content));
    const prompt = prompts.get(key) ?? prompts.size;
    prompts.set(key, prompt);
    return context
      ? { line, prompt, segments, truncated: context.length >= maxLength, context }
      : { line, prompt, segments, truncated: whole.some(({ ids }) => ids.length > maxLength) };
  });
  if (samples.every(isLeftOut)) {
    const nextStep =
      textSource === 'given'
        ? `Use responses that are not empty and that start within the first ${maxLength} tokens`
        : `Use prompts shorter than ${maxLength} tokens, or raise the maximum length`;
    const reasons = [...noted.keys()].map((note) => `; some ${note}`).join('');
    throw inputError(file ?? name, `no row has a token to score${reasons}`, nextStep);
  }

  const approximate = [...reader.doubts].join('; ');
  const origin: SetOrigin = {
    ...dataset.origin,
    chatTemplate: reader.usedTemplate,
    ...(approximate && { approximate }),
  };
  const notes = [
    ...(approximate ? [`The result is approximate: ${approximate}.`] : []),
    ...(reader.usedTemplate ? [] : plainPromptNotes(dataset, options)),
  ];
  const warnings = [
    ...dataset.warnings,
    ...notes.map((note) => `${name}: ${note}`),
    ...[...noted].flatMap(([note, rows]) => describeSamples(name, dataset.unit, rows, samples.length, note)),
  ];
  const { unit, truth } = dataset;
  return { origin, unit, warnings, samples, closingIds: [...reader.closingIds], ...(truth && { truth }) };
}

/** A prompt that leaves room for a response will have scored tokens once that is sampled. */
function isLeftOut({ segments, context, truncated }: Sample): boolean {
  return context ? truncated : segments.length === 0;
}

/** A warning that names the first few of the samples, or none if there are none. */
export function describeSamples(
  set: string,
  unit: string,
  affected: { line: number }[],
  of: number,
  what: string,
): string[] {
  const lines = [...affected.slice(0, 5).map(({ line }) => line), ...(affected.length > 5 ? ['…'] : [])];
  const place = `${unit}${affected.length === 1 ? '' : 's'} ${lines.join(', ')}`;
  return affected.length === 0 ? [] : [`${set}: ${affected.length} of ${of} samples ${what} (${place}).`];
}

export function describeCuts({ origin, unit, samples }: TokenizedSet, maxLength: number): string[] {
  const report = (affected: Sample[], what: string): string[] =>
    describeSamples(origin.name, unit, affected, samples.length, what);
  return [
    ...report(
      samples.filter(({ truncated }) => truncated),
      `truncated at ${maxLength} tokens`,
    ),
    ...report(samples.filter(isLeftOut), 'excluded from the statistics because they have no scored tokens'),
  ];
}
