import { inputError, InputError, messageOf } from '../protocol/errors';
import type { ChatTemplate } from './chatTemplate';
import type { Dataset } from './dataset';
import type { RowContent } from './row';
import { scoredCount, segmentAfter, type Sample, type Segment } from './sample';
import type { TextTokenizer } from './tokenizer';
import { assistantTurns } from './turns';

export interface TextTools {
  tokenizer: TextTokenizer;
  template: ChatTemplate;
}

export interface TokenizedSet extends Omit<Dataset, 'rows'> {
  samples: Sample[];
}

export interface TokenLimits {
  maxLength: number;
  vocabSize: number;
}

/** `tools` is called only for rows of text, so sets of token ids need no tokenizer. */
function segmentsOf(content: RowContent, tools: () => TextTools, where: string): Segment[] {
  if (content.kind === 'ids') return [segmentAfter(content.promptIds, content.promptIds.concat(content.completionIds))];
  const { tokenizer, template } = tools();
  if (content.kind === 'text') return [segmentAfter([], tokenizer.encodeText(content.text))];
  if (content.kind === 'pair') {
    return [
      segmentAfter(tokenizer.encodeText(content.prompt), tokenizer.encodeText(content.prompt + content.response)),
    ];
  }
  try {
    return assistantTurns(content, template, tokenizer);
  } catch (error) {
    if (error instanceof InputError) throw error;
    const cause = `the chat template beside ${tokenizer.file} cannot render this row (${messageOf(error)})`;
    throw inputError(where, cause, 'Mend the row, or give it as "prompt" and "response" strings');
  }
}

function promptOf(content: RowContent): unknown {
  switch (content.kind) {
    case 'pair':
      return content.prompt || content;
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

export function tokenizeSet(
  { rows, ...set }: Dataset,
  tools: () => TextTools,
  { maxLength, vocabSize }: TokenLimits,
): TokenizedSet {
  const prompts = new Map<string, number>();
  const samples = rows.map(({ line, content }): Sample => {
    const where = `${set.file ?? set.name}:${line}`;
    const whole = segmentsOf(content, tools, where);
    const segments = whole.map(({ ids, start }) => ({ ids: ids.slice(0, maxLength), start })).filter(scoredCount);
    for (const id of segments.flatMap(({ ids }) => ids)) {
      if (id < vocabSize) continue;
      throw inputError(
        where,
        `token id ${id} is outside the model's vocabulary of ${vocabSize}`,
        "Use the model's own tokenizer",
      );
    }
    const key = JSON.stringify(promptOf(content));
    const prompt = prompts.get(key) ?? prompts.size;
    prompts.set(key, prompt);
    return { line, prompt, segments, truncated: whole.some(({ ids }) => ids.length > maxLength) };
  });
  if (samples.every(({ segments }) => segments.length === 0)) {
    const nextStep = `Give responses that are not empty and that start within the first ${maxLength} tokens`;
    throw inputError(set.file ?? set.name, 'no row has a token to score', nextStep);
  }
  return { ...set, samples };
}

export function describeCuts({ name, samples }: TokenizedSet, maxLength: number): string[] {
  const report = (affected: Sample[], what: string): string[] => {
    const lines =
      affected
        .slice(0, 5)
        .map(({ line }) => line)
        .join(', ') + (affected.length > 5 ? ', …' : '');
    const place = `${affected.length === 1 ? 'line' : 'lines'} ${lines}`;
    return affected.length === 0
      ? []
      : [`${name}: ${affected.length} of ${samples.length} samples ${what} (${place}).`];
  };
  return [
    ...report(
      samples.filter(({ truncated }) => truncated),
      `cut at ${maxLength} tokens`,
    ),
    ...report(
      samples.filter(({ segments }) => segments.length === 0),
      'left out of the statistics, having no scored token',
    ),
  ];
}
