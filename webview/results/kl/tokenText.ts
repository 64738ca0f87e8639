import { messageOf } from '../../../src/base/errors';
import { formatNumber, formatPercent } from '../../../src/base/format';
import { measureName } from '../../../src/results/kl/labels';
import type { Measure } from '../../../src/results/kl/result';
import type { LikelyToken, ScoredTokenView } from '../../../src/results/kl/tokenViews';
import { highestPlaces, type Message } from '../../../src/results/kl/transcript';
import { element, link, notices } from '../../dom';
import { largestSize, plainTable, quiet, shaded } from '../../ui/parts';
import { transcriptView } from './transcriptView';

const HIGHEST_LISTED = 10;
/** The details of this many neighbours are fetched together, so that pointing along a line needs no waiting. */
const FETCHED_TOGETHER = 256;

/** Line breaks and tabs get a visible mark that can be coloured. Other control characters must have no effect. */
function visible(text: string): string {
  return text.replace(
    /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (character) => ({ '\n': '↵\n', '\t': '⇥\t' })[character] ?? '␦',
  );
}

function likeliest(name: string, tokens: LikelyToken[], written: number): HTMLElement {
  const rows = tokens.map(({ id, label, probability }) => [
    element(id === written ? 'mark' : 'code', {}, label),
    shaded(element('td', {}, formatPercent(probability, 2)), probability ** 2, 1),
  ]);
  return plainTable(name, [name, 'probability'], rows, 1);
}

function detailsOf({ id, label, scores }: ScoredTokenView, measure: Measure): HTMLElement[] {
  const [p, q] = [scores.logProb, scores.refLogProb].map((log) => formatNumber(Math.exp(log)));
  return [
    element(
      'p',
      {},
      element('mark', {}, label),
      ` token ${id} · `,
      element('b', {}, `${measureName(measure)} = ${formatNumber(scores[measure])} nats`),
      ` · probability ${p} (checkpoint), ${q} (reference)`,
    ),
    element(
      'div',
      { class: 'columns' },
      likeliest("Checkpoint's top five", scores.top, id),
      likeliest("Reference's top five", scores.referenceTop, id),
    ),
  ];
}

/** Scrolls the text, and not the page, to the chosen token. */
export function revealChosen(within: HTMLElement): void {
  const [text, token] = ['.token-text', '[aria-selected=true]'].map((selector) => within.querySelector(selector));
  if (!text || !token) return;
  const scroll = (): void =>
    text.scrollBy(0, token.getBoundingClientRect().top - text.getBoundingClientRect().top - text.clientHeight / 2);
  scroll();
  // The blocks that came into sight now have their real heights.
  requestAnimationFrame(() => requestAnimationFrame(scroll));
}

/** A sample's text coloured token by token. Its tokens are one stop for the Tab key, and arrows move among them. */
export function tokenText(
  messages: Message[],
  measure: Measure,
  fetchTokens: (from: number, count: number) => Promise<ScoredTokenView[]>,
): HTMLElement[] {
  const passages = messages.flatMap((message) => message.passages);
  const [tokens, values] = [passages.flatMap((each) => each.tokens), passages.flatMap((each) => each.values)];
  const most = largestSize(values);
  const blank = element('span', { class: 'token', tabindex: '-1', role: 'option' });
  const spans = tokens.map((token, at) =>
    shaded(Object.assign(blank.cloneNode() as HTMLElement, { textContent: visible(token) }), values[at], most),
  );
  const text = element('div', { class: 'token-text' }, ...transcriptView(messages, spans));
  const details = element('div', { class: 'token-details', role: 'status', 'aria-label': 'Token' });

  const places = new Map<unknown, number>(spans.map((span, at) => [span, at]));
  const highest = highestPlaces(values, HIGHEST_LISTED);
  const fetched = new Map<number, Promise<ScoredTokenView[]>>();
  let current = 0;
  const choose = (at: number | undefined): void => {
    if (at === undefined) return;
    Object.assign(spans[current], { tabIndex: -1, ariaSelected: 'false' });
    const ariaLabel = `${visible(tokens[at])}, ${formatNumber(values[at])}`;
    Object.assign(spans[(current = at)], { tabIndex: 0, ariaSelected: 'true', ariaLabel });
    const from = at - (at % FETCHED_TOGETHER);
    const neighbours = fetched.get(from) ?? fetchTokens(from, FETCHED_TOGETHER);
    fetched.set(from, neighbours);
    neighbours
      .then((scored) => at === current && details.replaceChildren(...detailsOf(scored[at - from], measure)))
      .catch((error) => {
        fetched.delete(from);
        details.replaceChildren(...notices([messageOf(error)]));
      });
  };
  const jumps = highest.map((at) =>
    link(`“${visible(tokens[at]).trim() || '␣'}” ${formatNumber(values[at])}`, () => {
      spans[at].focus({ preventScroll: true });
      revealChosen(text.parentElement ?? text);
    }),
  );
  for (const event of ['mouseover', 'focusin'])
    text.addEventListener(event, ({ target }) => choose(places.get(target)));
  text.addEventListener('keydown', (event) => {
    const from = places.get(event.target) ?? current;
    const to = {
      ArrowLeft: from - 1,
      ArrowRight: from + 1,
      ArrowUp: from - 10,
      ArrowDown: from + 10,
      Home: 0,
      End: Infinity,
    }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    spans[Math.max(0, Math.min(spans.length - 1, to))].focus();
  });
  choose(highest.at(0) ?? 0);
  const signs = values.some((value) => value < -most / 100) ? ' Blue is negative.' : '';
  return [
    quiet(
      `The strongest colour is ${formatNumber(most)} nats of ${measureName(measure)}.${signs} Hover over a token, or use the arrow keys.`,
    ),
    ...(tokens.length > 4 * HIGHEST_LISTED
      ? [
          element(
            'div',
            { class: 'highest-tokens', role: 'group', 'aria-label': 'Highest tokens' },
            'Highest:',
            ...jumps,
          ),
        ]
      : []),
    text,
    details,
  ];
}
