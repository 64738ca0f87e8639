import type { JsonObject } from '../../base/json';
import { isMasked, REASONING_FIELDS, type Message } from '../rows/messages';
import type { Conversation } from '../rows/row';
import { commonPrefixLength, segmentAfter, type Segment } from '../sample';
import { PrefixEncoder } from '../tokenizer/prefixEncoder';
import type { TextTokenizer } from '../tokenizer/tokenizer';
import type { ChatTemplate } from './chatTemplate';
import { Omissions } from './omissions';
import { closingText, continuing, endOfReasoning, isClosedBy, openedBy, openedIn } from './reasoning';

/** Stands in for a message's text, to find where a template puts it. A private-use character, so no text has it. */
export const MARKER = '\uE123';

/**
 * The token that ends the assistant turn after `earlier`. A base model's template often closes a turn with a special
 * token that is no EOS, and some close with none.
 */
export function closingIdAfter(
  earlier: Message[],
  variables: JsonObject,
  template: ChatTemplate,
  tokenizer: TextTokenizer,
): number | undefined {
  const rendered = template.render([...earlier, { role: 'assistant', content: MARKER }], variables, false);
  if (!rendered.includes(MARKER)) throw new Error("the template drops the assistant's text");
  const closing = tokenizer.encode(rendered.slice(rendered.lastIndexOf(MARKER) + MARKER.length));
  return closing.find((id) => template.endIds.has(id)) ?? closing.find((id) => tokenizer.addedIds.has(id));
}

/** What comes before an assistant's turn. */
interface Context {
  text: string;
  ids: number[];
  closing: number | undefined;
  /** The text of each token that would end the turn. */
  ends: string[];
}

function withoutReasoning(turn: Message, content: string): Message {
  const fields = Object.entries(turn).filter(([name]) => !REASONING_FIELDS.includes(name));
  return { ...Object.fromEntries(fields), role: turn.role, content };
}

/** Finds the scored tokens of a conversation's assistant turns. */
class TurnScorer {
  private readonly messages: Message[];
  private readonly whole: string;
  private readonly encoder: PrefixEncoder;
  readonly omissions: Omissions;

  constructor(
    private readonly conversation: Conversation,
    private readonly template: ChatTemplate,
    private readonly tokenizer: TextTokenizer,
    private readonly notes: Set<string>,
  ) {
    this.messages = conversation.messages;
    this.encoder = new PrefixEncoder(tokenizer);
    this.whole = this.render(this.messages);
    this.omissions = new Omissions(this.messages, conversation.variables, template, notes);
  }

  /** Nothing is returned for a turn of which the template prints nothing. */
  segmentOf(index: number): Segment | undefined {
    const { messages, tokenizer, omissions } = this;
    const { content, reasoning_content: reasoning, tool_calls: calls } = messages[index];
    const text = this.render(messages.slice(0, index), true);
    const closing = closingIdAfter(messages.slice(0, index), this.conversation.variables, this.template, tokenizer);
    const ends = [...this.template.endIds, ...(closing === undefined ? [] : [closing])].flatMap(
      (id) => tokenizer.tokenOf(id) ?? [],
    );
    const context = { text, ids: this.encoder.encode(text), closing, ends };
    if (isClosedBy(text) && openedIn(content))
      this.notes.add(
        'have reasoning although the prompt turns reasoning off; template variables (--template-variables) may turn it on',
      );
    if (ends.some((end) => content.trimEnd().slice(0, -1).includes(end)))
      this.notes.add('have an end-of-turn token inside an answer, so scoring may stop early');
    const isLast = index === messages.length - 1;
    const cutOff = this.cutOff(index, context);
    if (cutOff) return cutOff;

    // Only the template can render tool calls, and it may print reasoning only in the last turn.
    const counts = [
      ...(this.continues(context, this.whole) ? [messages.length] : []),
      ...(!isLast && (calls || reasoning || this.continues(context, this.whole)) ? [index + 1] : []),
    ];
    for (const count of counts) {
      const rendered = count === messages.length ? this.wholeThrough(index) : this.render(messages.slice(0, count));
      if (!this.continues(context, rendered)) continue;
      const segment =
        this.within(context, rendered) ?? (count === index + 1 ? this.unclosed(index, context, rendered) : undefined);
      if (!segment) continue;
      const lost = omissions.lostFromTurn(index, count, ends);
      if (lost.includes('reasoning') && openedBy(text)) continue;
      omissions.noteUnscored(lost);
      const hasMore = (content.trim() && !lost.includes('text')) || (reasoning && !lost.includes('reasoning'));
      if (lost.length > 0 && !hasMore && (!calls || lost.includes('call'))) return undefined;
      return this.isUnfinished(index) && this.isEnd(context, segment.ids[segment.ids.length - 1])
        ? { ...segment, ids: segment.ids.slice(0, -1) }
        : segment;
    }
    return this.byItself(index, context);
  }

  private render(messages: Message[], generationPrompt = false): string {
    return this.template.render(messages, this.conversation.variables, generationPrompt);
  }

  /** Whether a rendering goes on from the context, and does not open its reasoning a second time. */
  private continues({ text }: Context, rendered: string): boolean {
    return rendered.startsWith(text) && !(openedBy(text) && openedBy(text) === openedIn(rendered.slice(text.length)));
  }

  /** The whole rendering, cut before the next message's text so that a user's words can never be scored. */
  private wholeThrough(index: number): string {
    const { messages, whole } = this;
    if (index === messages.length - 1) return whole;
    const markedThrough = (last: number): string =>
      this.render(
        messages.map((turn, at) => (at > index && at <= last ? { ...turn, content: MARKER + turn.content } : turn)),
      );
    // The template may drop the next message.
    const next = markedThrough(index + 1);
    return whole.slice(0, commonPrefixLength(whole, next === whole ? markedThrough(Infinity) : next));
  }

  private isEnd({ closing }: Context, id: number): boolean {
    return id === closing || this.template.endIds.has(id);
  }

  private within(context: Context, rendered: string): Segment | undefined {
    const { ids, start } = segmentAfter(context.ids, this.encoder.encode(rendered));
    const last = ids.findIndex((id, at) => at >= start && this.isEnd(context, id));
    return last < 0 ? undefined : { ids: ids.slice(0, last + 1), start };
  }

  /** Where a template closes turns with no token, as GLM's does, the last one rendered ends with its text or its calls. */
  private unclosed(index: number, context: Context, rendered: string): Segment | undefined {
    const { content, tool_calls: calls } = this.messages[index];
    const answer = [content, content.trim()].find((text) => text && rendered.includes(text, context.text.length));
    if (context.closing !== undefined || (!calls && !answer)) return undefined;
    const end = answer && !calls ? rendered.lastIndexOf(answer) + answer.length : undefined;
    return segmentAfter(context.ids, this.encoder.encode(rendered.slice(0, end)));
  }

  /** Whether the row or the message says that the response ran into the length limit. */
  private isUnfinished(index: number): boolean {
    const isLast = index === this.messages.length - 1;
    return this.messages[index].finish_reason === 'length' || (isLast && this.conversation.ending === 'cut');
  }

  /** A response that ends inside its reasoning gets neither a closing tag nor an end token, since it wrote none. */
  private cutOff(index: number, context: Context): Segment | undefined {
    const { content, reasoning_content: reasoning, tool_calls: calls } = this.messages[index];
    if (calls || endOfReasoning(content) >= 0) return undefined;
    const isLast = index === this.messages.length - 1;
    const wasSampled = this.isUnfinished(index) || (isLast && this.conversation.ending === 'unknown');
    if (!reasoning) {
      if (!openedIn(content) && !(wasSampled && openedBy(context.text))) return undefined;
      return segmentAfter(context.ids, this.encoder.encode(context.text + continuing(context.text, content)));
    }
    if (content.trim()) return undefined;
    // The template knows how reasoning starts, and the marker shows where it stops.
    const marked = Object.fromEntries(REASONING_FIELDS.map((field) => [field, reasoning + MARKER]));
    const rendered = this.render([...this.messages.slice(0, index), { ...this.messages[index], ...marked }]);
    const isPrinted = rendered.includes(MARKER) && this.continues(context, rendered);
    if (!isPrinted && !openedBy(context.text)) return undefined;
    const text = isPrinted ? rendered.slice(0, rendered.lastIndexOf(MARKER)) : context.text + reasoning;
    return segmentAfter(context.ids, this.encoder.encode(text));
  }

  /** The context, what the assistant wrote, and the end-of-turn token. */
  private byItself(index: number, context: Context): Segment | undefined {
    const { content, reasoning_content: reasoning, tool_calls: calls } = this.messages[index];
    const tags = openedBy(context.text);
    const close = tags ? closingText(context.text, tags) : '';
    const isClosed = tags && content.includes(tags.close);
    let [before, written] = [context.text, continuing(context.text, content)];
    if (reasoning && tags && !isClosed) written = continuing(before, reasoning).replace(/\n$/, '') + close + content;
    else if (reasoning && !content.includes(reasoning.trim())) this.omissions.noteUnscored(['reasoning']);
    else if (tags && !isClosed) {
      // An answer that is followed by more turns, or that calls a tool, cannot be part of the reasoning.
      if (calls || index < this.messages.length - 1) before += close;
      else this.notes.add(`have a final answer without ${tags.close}, so it is scored as reasoning`);
    }
    const own = before === context.text ? context : { ...context, ids: this.encoder.encode(before) };
    if (!calls) {
      if (reasoning && !written.trim()) return undefined;
      const closing = this.isUnfinished(index) ? [] : (context.closing ?? []);
      return segmentAfter(own.ids, this.encoder.encode(before + written).concat(closing));
    }
    const isPrinted = !this.omissions.lostFromTurn(index, index + 1, context.ends).includes('call');
    const called = isPrinted ? this.callsText(index, context) : '';
    // A template may also end the turn before it prints the calls.
    if (!isPrinted || context.ends.some((end) => called.startsWith(end))) {
      this.omissions.noteUnscored(['call']);
      return written.trim() ? segmentAfter(own.ids, this.encoder.encode(before + written)) : undefined;
    }
    const text = before + written + called;
    const segment = this.within(own, text) ?? this.unclosed(index, own, text);
    if (segment) return segment;
    throw new Error(`RunLens cannot find where the rendered tool call in message ${index + 1} ends`);
  }

  /** What the template prints after the text of a turn with tool calls. */
  private callsText(index: number, context: Context): string {
    const turn = this.messages[index];
    const asLast = (content: string): string =>
      this.render([...this.messages.slice(0, index), withoutReasoning(turn, content)]);
    const tags = openedBy(context.text);
    const answer = tags ? turn.content.split(tags.close).at(-1) : turn.content;
    const marked = answer?.trim() ? asLast(MARKER) : '';
    if (marked.includes(MARKER)) return marked.slice(marked.lastIndexOf(MARKER) + MARKER.length);
    // The calls of a turn without text start where its text would.
    const plain = this.render([...this.messages.slice(0, index), { role: turn.role, content: MARKER }]);
    const [head, bare] = [plain.slice(0, plain.lastIndexOf(MARKER)), asLast('')];
    if (bare.startsWith(head)) return bare.slice(head.length);
    const stem = context.text.slice(0, tags ? context.text.lastIndexOf(tags.open) : undefined);
    if (bare.startsWith(stem) && !openedIn(bare.slice(stem.length))) return bare.slice(stem.length);
    throw new Error(`RunLens cannot find where the rendered tool call in message ${index + 1} starts`);
  }
}

/**
 * One segment for each assistant turn, from the end of its generation prompt through its end-of-turn token.
 * The turns repeat each other's start; the engine runs shared tokens once. `notes` gets what the user should know.
 */
export function assistantTurns(
  conversation: Conversation,
  template: ChatTemplate,
  tokenizer: TextTokenizer,
  notes: Set<string>,
): Segment[] {
  const { messages, scoredFrom } = conversation;
  const scorer = new TurnScorer(conversation, template, tokenizer, notes);
  const scored = messages.flatMap((turn, index) =>
    turn.role === 'assistant' && index >= scoredFrom && !isMasked(turn) ? index : [],
  );
  const segments = scored.flatMap((index) => scorer.segmentOf(index) ?? []);
  if (scored.length > 0) scorer.omissions.checkContext(scored[scored.length - 1], scored);

  return segments;
}
