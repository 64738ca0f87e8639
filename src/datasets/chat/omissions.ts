/**
 * Templates drop what they do not know in silence. To see what reaches the text, a word that no text has is put into
 * each piece of a conversation, which is then rendered once more.
 */
import { isObject, type JsonObject } from '../../base/json';
import { OverLimit } from '../jinja/limits';
import { REASONING_FIELDS, type Message } from '../rows/messages';
import type { ChatTemplate } from './chatTemplate';
import { endOfReasoning } from './reasoning';
import { calledIn, withCalled } from './toolCalls';

export type Piece = 'text' | 'reasoning' | 'call';

/** Letters and digits come through every filter and escape. */
const markOf = (piece: string, index: number): string => `xqzjx${piece}${index}x`;

/** The mark goes inside, since templates look at how a text starts and ends. */
function markedText(text: string, mark: string): string {
  if (!text.trim()) return text;
  const at = text.search(/(?<=\S)(\s|$)/);
  return text.slice(0, at) + mark + text.slice(at);
}

function markedTurn(turn: Message, index: number): Message {
  const { role, content, reasoning_content: reasoning, tool_calls: calls } = turn;
  const end = role === 'assistant' ? endOfReasoning(content) : -1;
  const answer = end < 0 ? 0 : end + content.slice(end).search(/(?<=[>\]▷])/);
  const hasThought = end > 0 && /[^\s]/.test(content.slice(0, end).replace(/^\s*[<[◁][^\s>\]▷]*[>\]▷]/, ''));
  const marked: Message = {
    ...turn,
    content:
      content.slice(0, Math.max(0, end)) +
      (hasThought ? markOf('reasoning', index) : '') +
      content.slice(Math.max(0, end), answer) +
      markedText(content.slice(answer), markOf('text', index)),
  };
  for (const field of REASONING_FIELDS.filter((name) => reasoning && typeof turn[name] === 'string'))
    marked[field] = markedText(turn[field] as string, markOf('reasoning', index));
  if (calls)
    marked.tool_calls = calls.map((call, at) =>
      withCalled(call, { name: String(calledIn(call).name) + markOf(`call${at}x`, index) }),
    );
  return marked;
}

function markedTools(variables: JsonObject): JsonObject {
  if (!Array.isArray(variables.tools)) return variables;
  const marked = (tool: unknown): unknown =>
    isObject(tool) ? withCalled(tool, { name: String(calledIn(tool).name) + markOf('tools', 0) }) : tool;
  return { ...variables, tools: variables.tools.map(marked) };
}

const NOT_PRINTED = 'that the chat template does not render';

export class Omissions {
  private readonly marked: Message[];
  private readonly variables: JsonObject;
  private readonly renderings = new Map<string, string | undefined>();

  /** `notes` gets the end of a sentence that starts with "3 of 9 samples". */
  constructor(
    private readonly messages: Message[],
    variables: JsonObject,
    private readonly template: ChatTemplate,
    private readonly notes: Set<string>,
  ) {
    this.marked = messages.map(markedTurn);
    this.variables = markedTools(variables);
  }

  /** The pieces of an assistant's turn that do not come before one of `ends` when `count` messages are rendered. */
  lostFromTurn(index: number, count: number, ends: string[]): Piece[] {
    const [context, whole] = [this.rendered(index, true), this.rendered(count, false)];
    if (context === undefined || !whole?.startsWith(context)) return this.lostFrom(index, whole);
    return this.lostFrom(
      index,
      ends.reduce((text, end) => text.split(end, 1)[0], whole.slice(context.length)),
    );
  }

  private lostFrom(index: number, text: string | undefined): Piece[] {
    const { content, reasoning_content: reasoning = '', tool_calls: calls = [] } = this.marked[index];
    const isLost = (piece: string): boolean => text !== undefined && !text.includes(markOf(piece, index));
    const held = (['text', 'reasoning'] as const).filter((piece) =>
      (content + reasoning).includes(markOf(piece, index)),
    );
    return [...held.filter(isLost), ...(calls.some((_, at) => isLost(`call${at}x`)) ? (['call'] as const) : [])];
  }

  noteUnscored(pieces: Piece[]): void {
    const names = { text: "an assistant's text", reasoning: 'reasoning', call: 'a tool call' };
    for (const piece of pieces) this.notes.add(`have ${names[piece]} ${NOT_PRINTED}, so it is not scored`);
  }

  /** Checks the context of the turn after `count` messages. Templates drop earlier reasoning from it on purpose. */
  checkContext(count: number, skipped: number[] = [], generationPrompt = true): void {
    this.messages.slice(0, count).forEach(({ role }, index) => {
      const lost = skipped.includes(index) ? [] : this.lostFrom(index, this.rendered(count, generationPrompt));
      const missing = (what: string): unknown =>
        this.notes.add(`have ${what} ${NOT_PRINTED}, so it is missing from the context`);
      if (lost.includes('text')) missing(`a message with the role "${role.slice(0, 40)}"`);
      if (lost.includes('call')) missing('a tool call');
    });
    if (this.variables.tools && this.rendered(count, generationPrompt)?.includes(markOf('tools', 0)) === false)
      this.notes.add(`have a list of tools ${NOT_PRINTED}, so it is missing from the context`);
  }

  /** Checks a conversation that is read as a whole, as by a reward model. */
  checkWhole(): void {
    const count = this.messages.length;
    this.checkContext(count, [], false);
    if (count > 0 && this.lostFrom(count - 1, this.rendered(count, false)).includes('reasoning'))
      this.noteUnscored(['reasoning']);
  }

  private rendered(count: number, generationPrompt: boolean): string | undefined {
    const key = `${count} ${generationPrompt}`;
    if (!this.renderings.has(key))
      try {
        this.renderings.set(key, this.template.render(this.marked.slice(0, count), this.variables, generationPrompt));
      } catch (error) {
        if (error instanceof OverLimit) throw error;
        this.renderings.set(key, undefined);
        this.notes.add('could not be checked for content that the chat template drops');
      }
    return this.renderings.get(key);
  }
}
