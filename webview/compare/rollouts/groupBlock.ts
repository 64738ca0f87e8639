import { columnFormat } from '../../../src/base/columnFormat';
import { messageOf } from '../../../src/base/errors';
import { formatNumber, numberOrDash } from '../../../src/base/format';
import { toJson, type JsonObject } from '../../../src/base/json';
import type { RolloutGroup, RolloutResponse, WholeResponse } from '../../../src/metrics/rollouts/view';
import { element, link, notices, type Child } from '../../dom';
import { columnHeader, headAndBody } from '../../ui/parts';

export interface GroupActions {
  fetch: (response: string) => Promise<WholeResponse>;
  /** Missing while a prompt is being followed. */
  follow?: (promptId: string) => void;
}

type Score = 'reward' | 'advantage' | 'trainerAdvantage';

/** The page shows these elsewhere. */
const SHOWN_ELSEWHERE = /^(step|advantages?)$/;

function markedText({ text, match }: Pick<RolloutResponse, 'text' | 'match'>): HTMLElement {
  const pieces: Child[] = match
    ? [text.slice(0, match[0]), element('mark', {}, text.slice(...match)), text.slice(match[1])]
    : [text];
  return element('div', { class: 'sample-text' }, ...pieces);
}

function fieldList(fields: JsonObject, names: string[]): HTMLElement[] {
  const written = (value: unknown): string =>
    typeof value === 'string'
      ? value
      : typeof value === 'number' && !Number.isInteger(value)
        ? formatNumber(value)
        : toJson(value);
  const items = names
    .filter((name) => Object.hasOwn(fields, name))
    .map((name) => element('span', {}, element('span', { class: 'quiet' }, `${name} `), written(fields[name])));
  return items.length > 0 ? [element('div', { class: 'dumped-fields' }, ...items)] : [];
}

/** Shows an excerpt, and fetches the whole when it is asked for. */
function foldable(brief: Child[], isCut: boolean | undefined, whole: () => Promise<Child[]>): HTMLElement {
  const body = element('div', {}, ...brief);
  const toggle = link('more', () => {
    const opens = toggle.textContent === 'more';
    toggle.textContent = opens ? 'less' : 'more';
    if (!opens) return body.replaceChildren(...brief);
    void whole()
      .catch((error: unknown) => [...brief, ...notices([messageOf(error)])])
      .then((children) => toggle.textContent === 'less' && body.replaceChildren(...children));
  });
  return element('div', { class: 'foldable' }, body, ...(isCut ? [toggle] : []));
}

function responseRow(
  response: RolloutResponse,
  hasTrainers: boolean,
  names: string[],
  format: Record<Score, (value: number | null) => string>,
  actions: GroupActions,
): HTMLElement {
  const { id, reward, advantage, trainerAdvantage, parts, length, isCut } = response;
  const sign = Math.sign(advantage ?? 0);
  const text = foldable([markedText(response), ...fieldList(response.fields, names)], isCut, async () => {
    const whole = await actions.fetch(id);
    return [markedText(whole), ...fieldList(whole.fields, Object.keys(whole.fields))];
  });
  return element(
    'tr',
    {},
    element(
      'td',
      { title: parts.map(([name, score]) => `${name}: ${numberOrDash(score)}`).join('\n') },
      format.reward(reward),
    ),
    element(
      'td',
      { class: sign > 0 ? 'better' : sign < 0 ? 'worse' : 'quiet' },
      `${sign > 0 ? '+' : ''}${format.advantage(advantage)}`,
    ),
    ...(hasTrainers ? [element('td', { class: 'quiet' }, format.trainerAdvantage(trainerAdvantage))] : []),
    element('td', { class: 'quiet' }, length.toLocaleString('en')),
    element('td', { class: 'text' }, text),
  );
}

export function groupBlock(group: RolloutGroup, actions: GroupActions): HTMLElement {
  const { prompt, promptId, mean, varies, size, responses, isCut } = group;
  const [first] = responses;
  const names = [...new Set(responses.flatMap(({ fields }) => Object.keys(fields)))].filter(
    (name) => !SHOWN_ELSEWHERE.test(name),
  );
  // A text that all the responses share, such as the right answer, is said once.
  const isShared = (name: string): boolean =>
    typeof first.fields[name] === 'string' && responses.every(({ fields }) => fields[name] === first.fields[name]);
  const [shared, own] = [names.filter(isShared), names.filter((name) => !isShared(name))];
  const hasTrainers = responses.some(({ trainerAdvantage }) => trainerAdvantage !== null);
  const headers = ['Reward', 'Advantage', ...(hasTrainers ? ['Trainer’s advantage'] : []), 'Characters'].map((name) =>
    columnHeader(name),
  );
  const heading = foldable([markedText({ text: prompt }), ...fieldList(first.fields, shared)], isCut, async () => {
    const whole = await actions.fetch(first.id);
    return [markedText({ text: whole.prompt }), ...fieldList(whole.fields, shared)];
  });
  const formatOf = (score: Score): ((value: number | null) => string) => {
    const format = columnFormat(responses.flatMap((response) => response[score] ?? []));
    return (value) => (value === null ? '–' : format(value));
  };
  const format = {
    reward: formatOf('reward'),
    advantage: formatOf('advantage'),
    trainerAdvantage: formatOf('trainerAdvantage'),
  };
  const { follow } = actions;
  return element(
    'article',
    { class: 'rollout-group' },
    element(
      'div',
      { class: 'prompt' },
      heading,
      ...(varies === false ? [element('span', { class: 'badge stalled' }, 'no gradient')] : []),
      ...(responses.length < size ? [element('span', { class: 'quiet' }, `${responses.length} of ${size} shown`)] : []),
      element('span', { class: 'quiet' }, `baseline ${numberOrDash(mean)}`),
      ...(follow ? [link('Follow over steps', () => follow(promptId))] : []),
    ),
    element(
      'table',
      {},
      ...headAndBody(
        [...headers, element('th', { scope: 'col', class: 'text' }, 'Response')],
        responses.map((response) => responseRow(response, hasTrainers, own, format, actions)),
      ),
    ),
  );
}
