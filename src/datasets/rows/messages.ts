import { isObject, type JsonObject } from '../../base/json';
import { startBudget } from '../jinja/limits';
import { jsonOf } from '../jinja/printing';
import { fromJson } from '../jinja/values';
import { RowProblem, structureIn, textIn } from './cells';
import { cellOf, firstFilled, USUAL } from './columns';

export type Message = JsonObject & {
  role: string;
  content: string;
  reasoning_content?: string;
  tool_calls?: JsonObject[];
};

const CALL_ROLES = ['function_call', 'tool_call'];

/** Roles are normalised, because most templates silently drop a turn whose role they do not know. */
const ROLES = new Map(
  Object.entries({
    system: ['system'],
    user: ['user', 'human'],
    assistant: ['assistant', 'gpt', 'chatgpt', 'bot', 'model', 'ai', ...CALL_ROLES],
    tool: ['tool', 'observation', 'tool_response', 'tool_result', 'function', 'function_response'],
  }).flatMap(([role, names]) => names.map((name) => [name, role])),
);

/** Earlier names win, as in transformers. */
export const REASONING_FIELDS = ['reasoning_content', 'thinking', 'reasoning', 'reasoning_text', 'thought'];
/** The fields with which ms-swift, OpenAI, LLaMA-Factory, Axolotl and slime keep a turn out of the loss. */
const LOSS_FIELDS = ['loss', 'loss_scale', 'weight', 'loss_weight', 'train', 'training', 'step_loss_mask'];
const TEXT_PARTS = ['text', 'input_text', 'output_text'];

export function isMasked(turn: JsonObject): boolean {
  return LOSS_FIELDS.some((field) => /^(false|0(\.0*)?)$/i.test(String(turn[field])));
}

/** As `json.dumps` writes it, with non-ASCII characters as they are. */
export function pythonJson(value: unknown): string {
  try {
    startBudget();
    return jsonOf(fromJson(value));
  } catch {
    throw new RowProblem('a tool call or tool result is too large or too deeply nested');
  }
}

function callsIn(value: unknown, name: string): JsonObject[] {
  const calls = [structureIn(value, name)].flat();
  if (!calls.every(isObject)) throw new RowProblem(`${name} has a tool call that is not an object`);
  return calls;
}

/** OpenAI's form of a call, which all templates read. */
export function asFunctionCall(call: JsonObject): JsonObject {
  if (isObject(call.function)) return call;
  const { id, type, ...called } = call;
  return { ...(id !== undefined && { id }), type: type ?? 'function', function: called };
}

interface Parts {
  text: string;
  reasoning: string;
  calls: JsonObject[];
}

const isPart = (part: unknown): part is JsonObject => isObject(part) && typeof part.type === 'string';

function partsOf(content: unknown, role: string, name: string): Parts {
  const parts: Parts = { text: '', reasoning: '', calls: [] };
  const isData = Array.isArray(content) ? !content.some(isPart) : typeof content !== 'string' && content !== undefined;
  if (role === 'tool' && isData) return { ...parts, text: pythonJson(content) };
  if (!Array.isArray(content)) return { ...parts, text: textIn(content, `the "content" of ${name}`) };
  for (const part of content) {
    const type = isPart(part) ? String(part.type) : '';
    const held = isPart(part) ? (part.text ?? part.value ?? part.content ?? part[type]) : undefined;
    if (TEXT_PARTS.includes(type)) parts.text += textIn(held, `a part of ${name}`);
    else if (REASONING_FIELDS.includes(type)) parts.reasoning += textIn(held, `a part of ${name}`);
    else if (CALL_ROLES.includes(type)) parts.calls.push(...callsIn(held, name).map(asFunctionCall));
    else throw new RowProblem(`${name} has a part that is not text`);
  }
  return parts;
}

/** ShareGPT's turns have "from" and "value". */
function message(value: unknown, name: string): Message {
  const fields = Object.entries(isObject(value) ? value : {}).filter(([, field]) => field !== null);
  const { from, value: said, tool_calls: listed, ...turn } = Object.fromEntries(fields);
  const speaker = turn.role ?? from;
  if (typeof speaker !== 'string') throw new RowProblem(`${name} has no "role"`);
  const role = ROLES.get(speaker.toLowerCase()) ?? turn.role;
  if (typeof role !== 'string') throw new RowProblem(`${name} is from "${speaker}", which is not a known role`);

  const thought = REASONING_FIELDS.map((field) => turn[field]).find((text) => typeof text === 'string');
  const given = turn.content ?? said ?? (listed || turn.function_call || thought ? '' : undefined);
  const isCall = CALL_ROLES.includes(speaker.toLowerCase());
  const parts = partsOf(isCall ? [{ type: 'tool_call', value: given }] : given, role, name);
  const calls = [
    ...callsIn(listed || [], name),
    ...callsIn(turn.function_call || [], name).map(asFunctionCall),
    ...parts.calls,
  ];
  const reasoning = parts.reasoning || thought;
  return {
    ...turn,
    role,
    content: parts.text,
    // transformers fills in both names, since templates read one or the other.
    ...(reasoning !== undefined && {
      thinking: turn.thinking ?? reasoning,
      reasoning_content: textIn(reasoning, `the reasoning of ${name}`),
    }),
    // Some templates ask whether the field exists, not whether it holds anything.
    ...(calls.length > 0 && { tool_calls: calls }),
  };
}

/** Older files hold an exchange in one object. */
export function exchangeIn(value: unknown): JsonObject[] | undefined {
  if (!isObject(value) || (value.role ?? value.from ?? null) !== null) return undefined;
  const [asked, answer] = [firstFilled(value, USUAL.human), cellOf(value, USUAL.assistant[0])];
  if (!asked || !answer) return undefined;
  const system = systemOf(value);
  return [
    ...(system ? [{ role: 'system', content: system }] : []),
    { role: 'user', content: asked.value },
    ...(answer.value === null ? [] : [{ role: 'assistant', content: answer.value }]),
  ];
}

export function messagesIn(value: unknown, name: string): Message[] {
  const list = structureIn(value, `"${name}"`);
  if (!Array.isArray(list)) throw new RowProblem(`"${name}" is not a list`);
  const messages: Message[] = [];
  list.forEach((item: unknown, index) => {
    for (const turn of exchangeIn(item) ?? [item]) {
      const [next, last] = [message(turn, `message ${index + 1}`), messages.at(-1)];
      // ms-swift gives each call a message of its own, but the model writes its text and its calls in one turn.
      const isCall = isObject(turn) && CALL_ROLES.includes(String(turn.role ?? turn.from).toLowerCase());
      if (!isCall || last?.role !== 'assistant') messages.push(next);
      else if (isMasked(last) === isMasked(next))
        last.tool_calls = [last.tool_calls ?? [], next.tool_calls ?? []].flat();
      else
        throw new RowProblem(
          `messages ${index} and ${index + 1} form one turn, but only one of them is masked from the loss`,
        );
    }
  });
  return messages;
}

export function withSystem(messages: Message[], system: string | undefined): Message[] {
  return !system || messages[0]?.role === 'system' ? messages : [{ role: 'system', content: system }, ...messages];
}

export function systemOf(row: JsonObject): string | undefined {
  const system = firstFilled(row, USUAL.system)?.value;
  return typeof system === 'string' ? system : undefined;
}

/** Earlier exchanges, as Alpaca-style files hold them: a list of [question, answer]. */
export function historyOf(row: JsonObject): Message[] {
  const history = structureIn(firstFilled(row, USUAL.history)?.value ?? [], '"history"');
  if (!Array.isArray(history)) return [];
  if (!history.every(Array.isArray)) return messagesIn(history, 'history');
  return history.flatMap((exchange: unknown[]) =>
    ['user', 'assistant'].map((role, at) => ({ role, content: textIn(exchange[at], 'a part of "history"') })),
  );
}

/** Tools and other variables for the chat template. */
export function variablesOf(row: JsonObject): JsonObject {
  const [tools, others] = USUAL.variables.map((name) => structureIn(cellOf(row, name)?.value || null, `"${name}"`));
  const noTools = !tools || (Array.isArray(tools) && tools.length === 0);
  return { ...(isObject(others) ? others : {}), ...(noTools ? {} : { tools }) };
}
