import type { JsonObject } from '../../base/json';
import type { ColumnKind, ColumnNames } from '../../results/kl/result';
import { readingRow, RowProblem, textIn, turnsOrText } from './cells';
import { cellOf, firstFilled, sameName, USUAL, type Cell } from './columns';
import { holdsIds, idPair, idSequence, requireApart, type TokenIds } from './idRow';
import { commonPrefixLength } from '../sample';
import { exchangeIn, historyOf, messagesIn, systemOf, variablesOf, withSystem, type Message } from './messages';

export interface Conversation {
  kind: 'messages';
  messages: Message[];
  /** Assistant turns before this index belong to the prompt. */
  scoredFrom: number;
  /** Tools and other variables for the chat template. */
  variables: JsonObject;
  /** Set if the last response ran into a length limit, or comes from a dump that does not say whether it did. */
  ending?: 'cut' | 'unknown';
}

export interface Pair {
  kind: 'pair';
  prompt: string;
  /** Null where the row has only a prompt. */
  response: string | null;
  /** "prompt" is ready for a model, "question" and "instruction" are a user's words, and "rollout" is from a dump. */
  style: 'prompt' | 'question' | 'instruction' | 'rollout';
  /** The system message and history, which only a chat template can put in. */
  earlier: Message[];
  variables: JsonObject;
  ending?: Conversation['ending'];
  /** Set for AReaL, whose completion is only as long as all scored turns together, and may start anywhere. */
  splitByCount?: true;
}

export type RowContent = Pair | { kind: 'text'; text: string } | TokenIds | Conversation;

export interface ReadRow {
  content: RowContent;
  columns: ColumnNames;
}

interface RowRules {
  /** The column names that the user gave. */
  names: ColumnNames;
  /** Whether a column such as "answer" counts as the response. */
  answers: boolean;
}

const NEXT_STEP =
  'Each row needs "prompt" (optionally with "response"), "messages" or "text". If the columns have other names, specify them (--prompt-column, --response-column, --messages-column, --text-column)';

/** As in Anthropic's HH-RLHF. */
const LAST_SPEAKER = '\n\nAssistant:';
const IN_A_WORD = /[\p{sc=Latin}\p{sc=Cyrillic}\d\p{Cs}]/u;

const isOneOf = (cell: Cell | undefined, names: readonly string[]): boolean =>
  names.some((name) => cell !== undefined && sameName(cell.name, name));

const isFromAreal = (row: JsonObject): boolean =>
  ['prompt', 'completion', 'seqlen', 'prompt_len'].every((name) => cellOf(row, name));

/** verl's dumps have a `score` column beside the step, TRL's `advantage`, and ms-swift's `advantages`. */
function isRollout(row: JsonObject): boolean {
  const has = (name: string): boolean => cellOf(row, name) !== undefined;
  const trl = has('prompt') && has('completion') && (has('advantage') || has('advantages'));
  return isFromAreal(row) || (has('step') && (trl || ['input', 'output', 'score'].every(has)));
}

function endingOf(row: JsonObject): Pick<Conversation, 'ending'> {
  const [reason, truncated] = [firstFilled(row, USUAL.finish)?.value, firstFilled(row, USUAL.truncated)?.value];
  if (reason === 'length' || reason === 'max_tokens' || /^(true|1)$/i.test(String(truncated))) return { ending: 'cut' };
  return reason === undefined && truncated === undefined && isRollout(row) ? { ending: 'unknown' } : {};
}

function conversation(row: JsonObject, prompt: Message[], rest: Message[]): Conversation {
  const messages = withSystem(prompt.concat(rest), systemOf(row));
  const scoredFrom = messages.length - rest.length;
  return { kind: 'messages', messages, scoredFrom, variables: variablesOf(row), ...endingOf(row) };
}

function responseText({ name, value }: Cell): string {
  return typeof value === 'number' && !isOneOf({ name, value }, USUAL.response)
    ? String(value)
    : textIn(value, 'the response');
}

export function answered(row: JsonObject, prompt: Message[], response: Cell | undefined): Conversation {
  if (!response) return conversation(row, prompt, []);
  const value = turnsOrText(response.value, `"${response.name}"`);
  if (typeof value !== 'object')
    return conversation(row, prompt, [{ role: 'assistant', content: responseText(response) }]);
  const turns = messagesIn([value].flat(), response.name);
  // Preference sets repeat the prompt at the start of each answer.
  const repeats = turns.length > 0 && ['system', 'user'].includes(turns[0].role);
  if (!repeats) return conversation(row, prompt, turns);
  const last = turns.findLastIndex(({ role }) => role === 'user') + 1;
  return conversation(row, turns.slice(0, last), turns.slice(last));
}

export function fromPrompt(row: JsonObject, prompt: Cell, response: Cell | undefined): RowContent {
  if (holdsIds(prompt) || holdsIds(response)) return idPair(row, prompt, response);
  const value = turnsOrText(prompt.value, `"${prompt.name}"`);
  if (Array.isArray(value)) return answered(row, messagesIn(value, prompt.name), response);

  const isInstruction = isOneOf(prompt, ['instruction']);
  const material = isInstruction ? firstFilled(row, USUAL.material) : undefined;
  const parts = [textIn(value, `"${prompt.name}"`), material ? textIn(material.value, `"${material.name}"`) : ''];
  const text = parts.filter(Boolean).join('\n');
  if (response && typeof turnsOrText(response.value, `"${response.name}"`) === 'object')
    return answered(row, [...historyOf(row), { role: 'user', content: text }], response);
  const ready = isOneOf(prompt, ['prompt', 'input', 'text']);
  return {
    kind: 'pair',
    prompt: text,
    response: response ? responseText(response) : null,
    style: isRollout(row) ? 'rollout' : isInstruction ? 'instruction' : ready ? 'prompt' : 'question',
    earlier: withSystem(historyOf(row), systemOf(row)),
    variables: variablesOf(row),
    ...endingOf(row),
    ...(isFromAreal(row) && { splitByCount: true }),
  };
}

/** A preference pair without a prompt column starts both sides with the prompt. The chosen side is scored. */
function fromPreference(row: JsonObject, chosen: Cell, rejected: Cell): RowContent {
  const [first, second] = [chosen, rejected].map(({ name, value }) => turnsOrText(value, `"${name}"`));
  if (Array.isArray(first)) {
    const turns = messagesIn(first, chosen.name);
    const texts = [turns, messagesIn(second, rejected.name)].map((side) => side.map((turn) => JSON.stringify(turn)));
    const lastAnswer = Math.max(
      0,
      turns.findLastIndex(({ role }) => role === 'assistant'),
    );
    const shared = Math.min(commonPrefixLength(texts[0], texts[1]), lastAnswer);
    return conversation(row, turns.slice(0, shared), turns.slice(shared));
  }
  const text = textIn(first, `"${chosen.name}"`);
  const shared = text.slice(0, commonPrefixLength(text, textIn(second, `"${rejected.name}"`)));
  // Two answers often start alike, so the speaker's name marks the prompt's end better than their first difference.
  const speaker = text.lastIndexOf(LAST_SPEAKER);
  let end = speaker < 0 ? shared.length : speaker + LAST_SPEAKER.length;
  if (speaker < 0 && !/\s/.test(text.charAt(end))) {
    // The word in which they differ belongs to the answer, with the space before it.
    while (IN_A_WORD.test(text.charAt(end - 1))) end--;
    if (text[end - 1] === ' ') end--;
  }
  return fromPrompt(row, { name: 'prompt', value: text.slice(0, end) }, { ...chosen, value: text.slice(end) });
}

function fromMessages(row: JsonObject, turns: Cell, response: Cell | undefined): ReadRow {
  const messages = messagesIn(turns.value, turns.name);
  if (!response || messages.at(-1)?.role === 'assistant')
    return { content: conversation(row, [], messages), columns: { messages: turns.name } };
  return { content: answered(row, messages, response), columns: { messages: turns.name, response: response.name } };
}

function fromText(row: JsonObject, text: Cell): ReadRow {
  const isIds = holdsIds(text);
  return {
    content: isIds ? idSequence(row, text) : { kind: 'text', text: textIn(text.value ?? '', `"${text.name}"`) },
    columns: { text: text.name },
  };
}

export function requireTextOnly(row: JsonObject): void {
  const media = firstFilled(row, USUAL.media);
  if (media && [media.value].flat().length > 0 && media.value !== '[]')
    throw new RowProblem(`this row has "${media.name}", but only text can be scored`);
}

function read(row: JsonObject, { names, answers }: RowRules): ReadRow {
  requireTextOnly(row);
  const named = (kind: ColumnKind): Cell | undefined => (names[kind] ? cellOf(row, names[kind]) : undefined);
  const taken = Object.values(names);
  const usual = (...lists: (readonly string[])[]): Cell | undefined =>
    firstFilled(
      row,
      lists.flat().filter((name) => !taken.some((other) => sameName(name, other))),
    );
  const columnsOf = (prompt: Cell, response?: Cell): ColumnNames => ({
    prompt: prompt.name,
    ...(response && { response: response.name }),
  });

  const chosen = named('response');
  const found = chosen ?? usual(USUAL.response, answers ? USUAL.answer : []);
  const response = found?.value === null ? undefined : found;
  const other = chosen ? undefined : usual(['completion']);
  if (other && JSON.stringify(other.value) !== JSON.stringify(response?.value))
    throw new RowProblem('this row has both "response" and "completion", and they differ');
  const paired = (prompt: Cell): ReadRow => ({
    content: fromPrompt(row, prompt, response),
    columns: columnsOf(prompt, response),
  });

  const [ownPrompt, ownMessages, ownText] = [named('prompt'), named('messages'), named('text')];
  if (ownPrompt) return paired(ownPrompt);
  if (ownMessages) return fromMessages(row, ownMessages, response);
  if (ownText) return fromText(row, ownText);

  const [promptIds, responseIds] = [usual(USUAL.promptIds), chosen ? undefined : usual(USUAL.responseIds)];
  if (promptIds && responseIds)
    return { content: idPair(row, promptIds, responseIds), columns: columnsOf(promptIds, responseIds) };
  const [prompt, messages, text] = [usual(USUAL.prompt), usual(USUAL.messages), usual(USUAL.text)];
  if (prompt && response && (!messages || Array.isArray(prompt.value))) return paired(prompt);
  if (messages) return fromMessages(row, messages, response);
  if (text && (isOneOf(prompt, ['prompt']) || chosen || isOneOf(response, ['response', 'completion'])))
    throw new RowProblem(`it is unclear whether "${text.name}" is a prompt, a response or the whole sample`);
  if (text) return fromText(row, text);
  if (prompt) return paired(prompt);
  const allIds = usual(USUAL.allIds);
  if (allIds && responseIds) {
    requireApart(allIds, responseIds);
    return { content: idPair(row, allIds, responseIds), columns: columnsOf(allIds, responseIds) };
  }
  if (allIds) return fromText(row, allIds);
  if (promptIds) return { content: idPair(row, promptIds, response), columns: columnsOf(promptIds, response) };
  const rejected = usual(USUAL.rejected);
  if (response && rejected && isOneOf(response, ['chosen']))
    return { content: fromPreference(row, response, rejected), columns: { response: response.name } };
  if (exchangeIn(row)) {
    const [asked, answer] = [usual(USUAL.human), usual(USUAL.assistant)];
    const turns = messagesIn([row], 'the row').filter(({ role }) => role !== 'system');
    if (asked) return { content: conversation(row, historyOf(row), turns), columns: columnsOf(asked, answer) };
  }
  // An empty cell of a table.
  const empty = cellOf(row, 'text');
  if (empty && !response) return fromText(row, empty);
  const unprompted = USUAL.prompt.map((name) => cellOf(row, name)).find(Boolean);
  if (unprompted) throw new RowProblem(`"${unprompted.name}" is empty`);
  throw new RowProblem(
    `this row's fields (${Object.keys(row).join(', ').slice(0, 120)}) do not match a known sample format`,
  );
}

export function readRow(value: unknown, where: string, rules: RowRules): ReadRow {
  return readingRow(value, where, NEXT_STEP, (row) => read(row, rules));
}

export function hasResponse(content: RowContent): boolean {
  switch (content.kind) {
    case 'text':
      return true;
    case 'pair':
      return content.response !== null;
    case 'ids':
      return content.completionIds !== null;
    case 'messages':
      return content.messages.slice(content.scoredFrom).some(({ role }) => role === 'assistant');
  }
}

/** Plain text has nothing to sample a response to. */
export function hasPrompt(content: RowContent): boolean {
  return content.kind === 'ids' ? content.promptIds.length > 0 : content.kind !== 'text';
}
