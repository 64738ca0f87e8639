import { inputError } from '../protocol/errors';
import { isObject, type JsonObject } from '../protocol/json';

export type Message = JsonObject & { role: string; content: string };

export interface Conversation {
  kind: 'messages';
  messages: Message[];
  /** Assistant turns before this index belong to the prompt. */
  scoredFrom: number;
  /** Tools and other variables for the chat template. */
  variables: JsonObject;
}

export type RowContent =
  | { kind: 'pair'; prompt: string; response: string }
  | { kind: 'text'; text: string }
  | { kind: 'ids'; promptIds: number[]; completionIds: number[] }
  | Conversation;

const SHAPES = 'Give each row "prompt" and "response", or "messages", or "text", or "prompt_ids" and "completion_ids"';
const LONE_SURROGATE = /\p{Surrogate}/u;

/** Thrown without a place; the caller adds the file and line. */
class RowProblem extends Error {}

function text(value: unknown, name: string): string {
  if (typeof value !== 'string') throw new RowProblem(`${name} is not a string`);
  if (LONE_SURROGATE.test(value)) throw new RowProblem(`${name} holds half of a Unicode character`);
  return value;
}

function tokenIds(value: unknown, name: string): number[] {
  if (Array.isArray(value) && value.every((id) => Number.isInteger(id) && (id as number) >= 0))
    return value as number[];
  throw new RowProblem(`"${name}" is not a list of token ids`);
}

function message(value: unknown, index: number): Message {
  const name = `message ${index + 1}`;
  if (!isObject(value) || typeof value.role !== 'string') throw new RowProblem(`${name} has no "role"`);
  const content = value.content ?? (value.tool_calls ? '' : undefined);
  const partText = (part: unknown): string => {
    if (isObject(part) && part.type === 'text') return text(part.text, `a part of ${name}`);
    throw new RowProblem(`${name} has a part that is not text`);
  };
  const joined = Array.isArray(content) ? content.map(partText).join('') : text(content, `the "content" of ${name}`);
  return { ...value, role: value.role, content: joined };
}

function conversation(row: JsonObject, turns: unknown, scoredFrom: number): Conversation {
  if (!Array.isArray(turns)) throw new RowProblem('"messages" is not a list');
  const messages = turns.map(message);
  if (!messages.slice(scoredFrom).some(({ role }) => role === 'assistant')) {
    throw new RowProblem('the conversation has no "assistant" message to score');
  }
  const variables = {
    ...(isObject(row.chat_template_kwargs) ? row.chat_template_kwargs : {}),
    ...(row.tools ? { tools: row.tools } : {}),
  };
  return { kind: 'messages', messages, scoredFrom, variables };
}

function content(value: unknown): RowContent {
  if (!isObject(value)) throw new RowProblem('this row is not a JSON object');
  const filled = Object.entries(value).filter(([, field]) => field !== null);
  // Exact lower-case names come last, so that they win over other spellings.
  const row = {
    ...Object.fromEntries(filled.map(([key, field]) => [key.trim().toLowerCase(), field])),
    ...Object.fromEntries(filled),
  };
  if ('prompt_ids' in row && 'completion_ids' in row) {
    return {
      kind: 'ids',
      promptIds: tokenIds(row.prompt_ids, 'prompt_ids'),
      completionIds: tokenIds(row.completion_ids, 'completion_ids'),
    };
  }
  const response = row.response ?? row.completion;
  if ('completion' in row && JSON.stringify(row.completion) !== JSON.stringify(response)) {
    throw new RowProblem('this row has both "response" and "completion", and they differ');
  }
  const prompt = row.prompt ?? (response === undefined ? undefined : row.messages);
  if (Array.isArray(prompt) && response !== undefined) {
    const turns: unknown[] = Array.isArray(response) ? response : [{ role: 'assistant', content: response }];
    const last: unknown = prompt.at(-1);
    const alreadyAnswered = row.prompt === undefined && isObject(last) && last.role === 'assistant';
    if (!alreadyAnswered) return conversation(row, [...(prompt as unknown[]), ...turns], prompt.length);
  }
  if ('messages' in row) return conversation(row, row.messages, 0);
  if (prompt !== undefined && response !== undefined) {
    return { kind: 'pair', prompt: text(prompt, '"prompt"'), response: text(response, 'the response') };
  }
  if (prompt !== undefined) throw new RowProblem('this row has a prompt but no response to score');
  if ('text' in row && response === undefined) return { kind: 'text', text: text(row.text, '"text"') };
  throw new RowProblem(`this row's fields (${Object.keys(value).join(', ').slice(0, 120)}) do not make a sample`);
}

export function readRow(value: unknown, where: string): RowContent {
  try {
    return content(value);
  } catch (error) {
    throw error instanceof RowProblem ? inputError(where, error.message, SHAPES) : error;
  }
}
