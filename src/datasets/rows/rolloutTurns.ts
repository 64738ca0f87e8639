/** Finds the policy's own turns in a dumped response that also holds its tools' and users' turns. */

/** A piece of a chat template's text, with and without its special tokens. */
interface Piece {
  whole: string;
  stripped: string;
}

/** What the template prints around another role's message, between two turns of the assistant. */
export interface Interlude {
  opening: Piece;
  closing: Piece;
  /** Between the results of two calls. */
  between?: Piece;
  /** The start of `opening` that the policy writes itself, through its end-of-turn token. */
  end: string;
  /** The end of `closing`, which is the generation prompt. */
  heading: string;
}

export interface Turns {
  /** Context and scored text in turn, starting with the prompt. */
  stretches: string[];
  /** Why the split may be wrong. */
  doubt?: string;
}

interface Break {
  interlude: Interlude;
  /** Where the policy's text ends, and where the other role's begins. */
  at: number;
  from: number;
  /** verl's agent loop leaves out the line break that the template has after an end-of-turn token. */
  isTight: boolean;
  followsCall: boolean;
}

const LONGEST_TAG = 60;
const END_OF_A_CALL = /(<\/[\w:]*(call|calls|function)>|call[_▁]?s?[_▁]end[|｜]>)\s*$/i;
const TOOL_OUTPUT = /<(tool_response|information|observation)>/;
const BY_NAME_ALONE =
  'some responses contain further turns marked only by a role name, which the policy may have generated itself';
const LEFT_IN = 'some responses contain a role name or tool output that is scored as if the policy had generated it';

const hasWords = ({ stripped }: Piece): boolean => /\p{L}/u.test(stripped);

function placesOf(text: string, part: string): number[] {
  const places: number[] = [];
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + part.length)) places.push(at);
  return places;
}

/** Every place where another role's turn may begin. A role's name in the middle of a line is just a word. */
function breaksIn(response: string, interlude: Interlude): Break[] {
  const { stripped } = interlude.opening;
  const name = stripped.trimStart();
  const space = stripped.slice(0, stripped.length - name.length);
  return placesOf(response, name).flatMap((start) => {
    const isTight = !response.endsWith(space, start);
    const at = isTight ? start : start - space.length;
    const followsCall = END_OF_A_CALL.test(response.slice(Math.max(0, at - LONGEST_TAG), at));
    const isWord = isTight && /[\p{L} _-]/u.test(response.charAt(at - 1));
    return isWord ? [] : [{ interlude, at, from: start + name.length, isTight, followsCall }];
  });
}

/** Where the other role's text ends, or -1. A role's name inside `<tag>…</tag>` is part of that text. */
function endOf(response: string, { interlude, from }: Break): number {
  const { stripped } = interlude.closing;
  const tag = /^<(\w+)>/.exec(response.slice(from, from + LONGEST_TAG))?.[1];
  const closed = tag ? response.indexOf(`</${tag}>${stripped}`, from) : -1;
  return closed < 0 ? response.indexOf(stripped, from) : closed + `</${tag}>`.length;
}

/**
 * For a dump without special tokens, where a turn leaves only its role's name behind. That is sure to be a turn
 * after a tool call. Anywhere else the policy may have written it, so the split comes with a doubt.
 */
export function strippedTurns(prompt: string, response: string, interludes: Interlude[]): Turns {
  const visible = interludes.filter(({ opening, closing }) => hasWords(opening) && hasWords(closing));
  const breaks = visible
    .flatMap((interlude) => breaksIn(response, interlude))
    .sort((first, second) => first.at - second.at || second.from - first.from);
  const stretches = [prompt];
  const own: string[] = [];
  let [start, doubt]: [number, string?] = [0];
  for (const [index, next] of breaks.entries()) {
    if (next.at < start) continue;
    const { opening, closing, between, end } = next.interlude;
    const stop = endOf(response, next);
    if (!next.followsCall) {
      if (stop < 0 || breaks.some(({ at, followsCall }, other) => other > index && at < stop && followsCall)) continue;
      doubt = BY_NAME_ALONE;
    }
    own.push(response.slice(start, next.at));
    stretches.push(response.slice(start, next.at) + end);
    // The length limit may have cut the rollout inside a tool's output.
    start = stop < 0 ? response.length : stop + closing.stripped.length;
    if (stop < 0) break;
    const [header, said] = [opening.whole.slice(end.length), response.slice(next.from, stop)];
    const messages = between && hasWords(between) ? said.split(between.stripped).join(between.whole) : said;
    stretches.push((next.isTight ? header.trimStart() : header) + messages + closing.whole);
  }
  own.push(response.slice(start));
  if (stretches.length % 2 === 1) stretches.push(response.slice(start));

  const names = visible.flatMap(({ opening, closing }) => [opening.stripped, closing.stripped]);
  const isLeftIn = own.some((text) => TOOL_OUTPUT.test(text) || names.some((name) => text.includes(name)));
  return { stretches, doubt: doubt ?? (isLeftIn ? LEFT_IN : undefined) };
}

/**
 * For a dump that kept its special tokens: each turn runs from a generation prompt through one of `ends`.
 * With `count`, the response is only as long as the scored turns together, which are then the last ones.
 */
export function keptTurns(
  prompt: string,
  response: string,
  interludes: Interlude[],
  ends: string[],
  count?: (text: string) => number,
): Turns {
  const text = prompt + response;
  const allEnds = [...ends, ...interludes.map(({ end }) => end)].filter(Boolean);
  const headings = interludes.map(({ heading }) => heading).filter((heading) => heading && response.includes(heading));
  // A longer heading that the prompt does not end with has an empty reasoning block, which the policy may have written.
  const heading =
    headings.toSorted((first, second) => second.length - first.length).find((each) => prompt.endsWith(each)) ??
    headings.at(0);
  if (!heading || !allEnds.some((end) => response.includes(end)))
    return { stretches: [prompt, response], doubt: TOOL_OUTPUT.test(response) ? LEFT_IN : undefined };

  const all = placesOf(text, heading).map((at) => at + heading.length);
  const starts = count ? all : [prompt.length, ...all.filter((at) => at > prompt.length)];
  let spans = starts.map((start, index) => {
    const turn = text.slice(start, index + 1 < starts.length ? starts[index + 1] - heading.length : undefined);
    const stops = allEnds.flatMap((end) => (turn.includes(end) ? turn.indexOf(end) + end.length : []));
    return [start, start + Math.min(turn.length, ...stops)];
  });
  if (count) {
    let left = count(response);
    const misses = spans.toReversed().map(([start, stop]) => Math.abs((left -= count(text.slice(start, stop)))));
    spans = spans.slice(-1 - misses.indexOf(Math.min(...misses)));
  }
  const cuts = [0, ...spans.flat()];
  return { stretches: cuts.slice(1).map((cut, at) => text.slice(cuts[at], cut)) };
}
