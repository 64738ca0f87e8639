import { InputError, inputError, messageOf } from '../../base/errors';
import type { TextOptions } from '../../protocol/jobs';
import type { ChatTemplate } from '../chat/chatTemplate';
import { Omissions } from '../chat/omissions';
import { continuing, withFittingReasoning } from '../chat/reasoning';
import { withFittingCalls } from '../chat/toolCalls';
import { assistantTurns, closingIdAfter } from '../chat/turns';
import type { TokenIds } from '../rows/idRow';
import { withSystem, type Message } from '../rows/messages';
import { RolloutRebuilder, type RolloutContext } from '../rows/rollouts';
import type { Conversation, Pair, RowContent } from '../rows/row';
import { commonPrefixLength, segmentAfter, type Segment } from '../sample';
import type { TextTokenizer } from './tokenizer';

export interface TextTools {
  tokenizer: TextTokenizer;
  template: ChatTemplate;
}

/** One segment for each span of scored tokens, with all earlier tokens as its context. */
function scoredSpans({ promptIds, completionIds, scored }: TokenIds): Segment[] {
  const ids = promptIds.concat(completionIds ?? []);
  if (!scored) return [segmentAfter(promptIds, ids)];
  return scored.flatMap((on, at) => {
    if (!on || scored[at - 1]) return [];
    const end = scored.indexOf(false, at);
    return [{ ids: end < 0 ? ids : ids.slice(0, promptIds.length + end), start: Math.max(1, promptIds.length + at) }];
  });
}

/** Turns the rows of one set into tokens, and notes how it did. */
export class RowTokenizer {
  usedTemplate = false;
  /** Reasons why the rebuilt contexts of rollouts may be wrong. */
  readonly doubts = new Set<string>();
  /** The tokens with which the template would close the turns that are to be sampled. */
  readonly closingIds = new Set<number>();
  private rebuilder: RolloutRebuilder | undefined;

  /** `tools` is called only for rows of text, so sets of token ids need no tokenizer. */
  constructor(
    private readonly tools: () => TextTools,
    private readonly options: TextOptions,
  ) {}

  /** `notes` gets what the user should know about this row, as the end of a sentence about samples. */
  segmentsOf(row: RowContent, notes: Set<string>): Segment[] {
    if (row.kind === 'ids') return scoredSpans(row);
    const { tokenizer, template } = this.tools();
    if (row.kind === 'text') return [segmentAfter([], tokenizer.encodeText(row.text))];
    if (row.kind === 'messages' || this.wantsTemplate(row, false))
      return assistantTurns(this.conversationOf(row), template, tokenizer, notes);
    if (row.response === null) return [];
    if (row.style !== 'rollout') {
      const prompt = plainPrompt(row);
      return [segmentAfter(tokenizer.encodeText(prompt), tokenizer.encodeText(prompt + row.response))];
    }
    return this.rolloutSegments(row, row.response);
  }

  /** The whole text of a row, as a reward model reads it. A templated text is all returned as the response. */
  wholeTextOf(row: Pair | Conversation, notes: Set<string>): { prompt: string; response: string; templated: boolean } {
    if (row.kind === 'pair' && !(row.prompt && this.wantsTemplate(row, false)))
      return { prompt: plainPrompt(row), response: row.response ?? '', templated: false };
    const { messages, variables } = this.conversationOf(row);
    const { template } = this.tools();
    const response = template.render(messages, variables, false);
    new Omissions(messages, variables, template, notes).checkWhole();
    return { prompt: '', response, templated: true };
  }

  /** The tokens that a response is sampled after. For a conversation, that is all before its last answer. */
  contextOf(row: Exclude<RowContent, { kind: 'text' }>, notes: Set<string>): number[] {
    if (row.kind === 'ids') return row.promptIds;
    const { tokenizer, template } = this.tools();
    if (row.kind === 'pair' && !this.wantsTemplate(row, true))
      return row.style === 'rollout' ? this.rolloutContext(row).ids : tokenizer.encodeText(plainPrompt(row));
    const { messages, scoredFrom, variables } = this.conversationOf(row);
    const hasOwnPrompt = messages.slice(0, scoredFrom).some(({ role }) => role !== 'system');
    const asked = messages.findLastIndex(({ role }) => role !== 'assistant') + 1;
    const prompt = messages.slice(0, hasOwnPrompt ? scoredFrom : asked);
    // If a prompt's last message is the assistant's, TRL has the policy continue it.
    const begun = prompt.at(-1)?.role === 'assistant' ? prompt.pop() : undefined;
    const closing = closingIdAfter(prompt, variables, template, tokenizer);
    if (closing !== undefined) this.closingIds.add(closing);
    const context = template.render(prompt, variables, true);
    new Omissions(prompt, variables, template, notes).checkContext(prompt.length);
    return tokenizer.encode(context + continuing(context, begun?.content ?? ''));
  }

  private wantsTemplate({ style, earlier }: Pair, sampled: boolean): boolean {
    const { chat = 'auto' } = this.options;
    if (style === 'rollout' || chat !== 'auto') return style !== 'rollout' && chat === 'always';
    const usersWords = style === 'instruction' || (style === 'question' && (sampled || earlier.length > 0));
    return usersWords && this.tools().template.exists;
  }

  private conversationOf(row: Pair | Conversation): Conversation {
    this.usedTemplate = true;
    const scored = row.kind === 'messages' ? row.messages.length - row.scoredFrom : Number(row.response !== null);
    const own =
      row.kind === 'messages'
        ? row.messages
        : [
            ...row.earlier,
            { role: 'user', content: row.prompt },
            ...(row.response === null ? [] : [{ role: 'assistant', content: row.response }]),
          ];
    const variables = { ...this.options.templateVariables, ...row.variables };
    const render = (turns: Message[]): string => this.tools().template.render(turns, variables, false);
    const messages = withFittingReasoning(withFittingCalls(withSystem(own, this.options.systemPrompt), render), render);
    return { kind: 'messages', messages, scoredFrom: messages.length - scored, variables, ending: row.ending };
  }

  private rolloutContext({ prompt }: Pair): RolloutContext {
    const { tokenizer, template } = this.tools();
    if (this.options.chat === 'never') return { ids: tokenizer.encodeRendered(prompt), text: prompt, templated: false };
    this.rebuilder ??= new RolloutRebuilder(template, tokenizer, this.options.templateVariables ?? {});
    const context = this.rebuilder.contextOf(prompt);
    this.usedTemplate ||= context.templated;
    if (context.doubt) this.doubts.add(context.doubt);
    return context;
  }

  private rolloutSegments(row: Pair, response: string): Segment[] {
    const { tokenizer } = this.tools();
    const context = this.rolloutContext(row);
    const { stretches, doubt } = this.rebuilder?.turnsOf(context, response, row.splitByCount) ?? {
      stretches: [context.text, response],
    };
    if (doubt) this.doubts.add(doubt);
    let ids = stretches[0] === context.text ? context.ids : tokenizer.encodeRendered(stretches[0]);
    // The policy generated each turn after the tokens before it, so no token spans two stretches.
    return stretches.slice(1).flatMap((text, at) => {
      const [before, alone, joined] = [ids, tokenizer.encode(stretches[at]), tokenizer.encode(stretches[at] + text)];
      const follows = commonPrefixLength(alone, joined) === alone.length;
      ids = ids.concat(follows ? joined.slice(alone.length) : tokenizer.encode(text));
      return at % 2 === 0 ? segmentAfter(before, ids) : [];
    });
  }
}

/** Without a chat template, a blank line separates an instruction from its response. */
function plainPrompt({ style, prompt }: Pair): string {
  return style === 'instruction' ? `${prompt}\n\n` : prompt;
}

/** Turns a failure of the chat template during `work` into an error about the row at `where`. */
export function explainingTemplate<T>(tools: () => TextTools, where: string, nextStep: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (error instanceof InputError) throw error;
    const cause = `the chat template that goes with ${tools().tokenizer.file} cannot render this row (${messageOf(error)})`;
    throw inputError(where, cause, nextStep);
  }
}
