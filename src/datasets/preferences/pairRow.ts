import type { JsonObject } from '../../base/json';
import type { PreferenceColumns } from '../../results/reward/result';
import { numbersIn, RowProblem, textIn, turnsOrText } from '../rows/cells';
import { cellOf, firstFilled, USUAL, type Cell } from '../rows/columns';
import { holdsIds } from '../rows/idRow';
import { messagesIn, systemOf, variablesOf, withSystem } from '../rows/messages';
import { exchangesOf, listIn, textsIn, type Exchanges } from '../rows/paddleRow';
import { answered, fromPrompt, requireTextOnly, type Conversation, type Pair } from '../rows/row';

const SIDES = ['chosen', 'rejected'] as const;
const textNames = (side: string): string[] => [side, `${side}_response`, `response_${side}`, `${side}_messages`];
const idNames = (side: string): string[] => [`${side}_ids`, `${side}_input_ids`, `input_ids_${side}`];

export const PAIR_COLUMNS = [...SIDES.flatMap(textNames), ...SIDES.flatMap(idNames), 'src', 'tgt', 'sort'];

/** One whole text of a pair. */
export type Side = Pair | Conversation | { kind: 'ids'; ids: number[] };

export interface PairRow {
  sides: [chosen: Side, rejected: Side];
  /** Set only for a row in PaddleNLP's format. */
  paddle?: Exchanges & { responses: string[] };
}

function plainText(prompt: string, response: string): Pair {
  return { kind: 'pair', prompt, response, style: 'prompt', earlier: [], variables: {} };
}

/** The response with the higher `sort` is the chosen one. */
function paddlePair(row: JsonObject, exchanges: Exchanges, sort: Cell): PairRow {
  const [given, ranks] = [textsIn(cellOf(row, 'response') ?? { name: 'response', value: null }), listIn(sort)];
  if (
    given.length !== 2 ||
    ranks.length !== 2 ||
    !ranks.every((rank) => typeof rank === 'number') ||
    ranks[0] === ranks[1]
  )
    throw new RowProblem('"response" must contain two strings, and "sort" must contain two different numbers');
  const responses = ranks[0] > ranks[1] ? given : given.toReversed();
  const { src, tgt } = exchanges;
  const turns = src.flatMap((content, at) => [
    { role: 'user', content },
    ...(at < tgt.length ? [{ role: 'assistant', content: tgt[at] }] : []),
  ]);
  const [chosen, rejected] = responses.map((value) =>
    tgt.length === 0 ? plainText(src[0], value) : answered(row, turns, { name: 'response', value }),
  );
  return { sides: [chosen, rejected], paddle: { ...exchanges, responses } };
}

function wholeConversation(row: JsonObject, { name, value }: Cell): Conversation {
  const messages = withSystem(messagesIn([turnsOrText(value, `"${name}"`)].flat(), name), systemOf(row));
  if (messages.length === 0) throw new RowProblem(`"${name}" has no message`);
  return { kind: 'messages', messages, scoredFrom: 0, variables: variablesOf(row) };
}

function sideOf(row: JsonObject, prompt: Cell | undefined, cell: Cell): Side {
  if (holdsIds(cell)) {
    const before = firstFilled(row, USUAL.promptIds) ?? (holdsIds(prompt) ? prompt : undefined);
    const parts = [...(before ? [before] : []), cell];
    return { kind: 'ids', ids: parts.flatMap(({ name, value }) => numbersIn(value, name, 0)) };
  }
  const value = turnsOrText(cell.value, `"${cell.name}"`);
  if (Array.isArray(value) && value.length === 0) throw new RowProblem(`"${cell.name}" has no message`);
  const text = typeof value === 'object' ? undefined : textIn(value, `"${cell.name}"`);
  if (!prompt) return text === undefined ? wholeConversation(row, cell) : plainText('', text);
  const content = fromPrompt(row, prompt, cell);
  if (content.kind === 'pair' || content.kind === 'messages') return content;
  throw new RowProblem(`"${prompt.name}" contains token ids, but "${cell.name}" contains text`);
}

/** An ms-swift row holds the whole chosen conversation, and either a rejected last answer or conversation. */
function besideMessages(row: JsonObject, messages: Cell, rejected: Cell): PairRow {
  const chosen = wholeConversation(row, messages);
  if (chosen.messages.at(-1)?.role !== 'assistant') throw new RowProblem('this row has no "chosen"');
  return { sides: [chosen, answered(row, chosen.messages.slice(0, -1), rejected)] };
}

/** Throws a RowProblem. */
export function readPair(row: JsonObject, names: PreferenceColumns): PairRow {
  requireTextOnly(row);
  const missing = Object.values(names).find((name) => !cellOf(row, name));
  if (missing !== undefined) throw new RowProblem(`this row has no "${missing}"`);
  const sort = names.chosen ? undefined : firstFilled(row, ['sort']);
  const exchanges = sort && exchangesOf(row);
  if (sort && exchanges) return paddlePair(row, exchanges, sort);

  const [chosen, rejected] = SIDES.map((side) =>
    firstFilled(row, names[side] ? [names[side]] : [...textNames(side), ...idNames(side)]),
  );
  const messages = firstFilled(row, USUAL.messages);
  if (!chosen && rejected && messages) return besideMessages(row, messages, rejected);
  if (!chosen || !rejected) {
    const present = Object.keys(row).join(', ').slice(0, 120);
    throw new RowProblem(`this row (${present}) has no value for "${chosen ? 'rejected' : 'chosen'}"`);
  }
  const found = names.prompt ? firstFilled(row, [names.prompt]) : (firstFilled(row, USUAL.prompt) ?? messages);
  const prompt = found?.value === '' ? undefined : found;
  const [first, second] = [chosen, rejected].map((cell) => sideOf(row, prompt, cell));
  if (first.kind !== second.kind)
    throw new RowProblem(`"${chosen.name}" and "${rejected.name}" are not both strings, both messages or both ids`);
  return { sides: [first, second] };
}
