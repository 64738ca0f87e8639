// The page that lists all runs.
import { messageOf } from '../../src/base/errors';
import { countOf } from '../../src/base/format';
import type { OverviewQuery, RunsOverview } from '../../src/metrics/overview/view';
import { element, link, notices, Section, setText } from '../dom';
import { ask, coalesced, listen } from '../requests';
import { setupSelect } from '../setupChoice';
import { remember, state } from '../state';
import { button, textField } from '../ui/controls';
import { actOn } from './cells';
import type { OverviewState } from './overviewState';
import { RunsTable } from './runsTable';
import '../style.css';
import '../table/table.css';
import './overview.css';

const REFRESH_EVERY_MS = 1500;
const MOST_WARNINGS = 3;

let shown: { stamp: string; overview: RunsOverview } | undefined;

function change(some: Partial<OverviewState>): void {
  remember({ overview: { ...state.overview, ...some } });
}

function query(some: Partial<OverviewQuery>): void {
  change({ query: { ...state.overview.query, ...some } });
  table.element.scrollTop = 0;
  refresh();
}

function tick(paths: string[], isTicked: boolean): void {
  const { ticked } = state.overview;
  change({ ticked: isTicked ? [...new Set([...ticked, ...paths])] : ticked.filter((path) => !paths.includes(path)) });
  table.drawRows();
  drawActions();
}

const table = new RunsTable({ tick, sort: query });
const count = element('span', { class: 'quiet', role: 'status' }, 'Looking for runs…');
const search = textField('Search', 'qwen, reward > 0.5, tag = best', state.overview.query.search, (text) =>
  query({ search: text }),
);
search.title =
  'A word searches names, projects, tags, notes and the main settings, and -word excludes runs. ' +
  'A condition names a column or a setting, as in step >= 100, state = running or seed != 0.';
const setup = setupSelect((id) => query({ setup: id }));
setup.element.title = 'The KL columns show only results of this setup, so that the runs are comparable.';
const problems = new Section(element('div', { class: 'notices' }));
const footnote = element('p', { class: 'quiet' });
const compare = button('Compare', () => actOn(state.overview.ticked, 'compare'));
const tickedCount = element('span', { class: 'quiet' });
const tickedActions = element(
  'div',
  { class: 'controls' },
  link('Add to a comparison…', () => actOn(state.overview.ticked, 'addToComparison')),
  link('Tag…', () => actOn(state.overview.ticked, 'editTags')),
  link('Clear selection', () => tick(state.overview.ticked, false)),
);

function drawActions(): void {
  const { ticked } = state.overview;
  const listed = new Set(shown?.overview.rows.map(({ path }) => path));
  const hidden = shown ? ticked.filter((path) => !listed.has(path)).length : 0;
  setText(compare, ticked.length > 1 ? `Compare ${countOf(ticked.length, 'run')}` : 'Compare');
  compare.toggleAttribute('disabled', ticked.length === 0);
  tickedActions.hidden = ticked.length === 0;
  const aside = hidden > 0 ? `${hidden} of the selected runs ${hidden === 1 ? 'is' : 'are'} not shown.` : '';
  setText(
    tickedCount,
    ticked.length === 0 ? 'Select runs to compare or tag them. Shift+click selects a range.' : aside,
  );
}

function draw(overview: RunsOverview): void {
  const { rows, total, moreSettings, warnings } = overview;
  const all = countOf(total, 'run');
  setText(count, total === 0 ? 'No runs have been found yet.' : rows.length < total ? `${rows.length} of ${all}` : all);
  setup.update(overview.setups, overview.setup?.id ?? null);
  problems.show(warnings, () => notices(warnings.slice(0, MOST_WARNINGS)));
  const more = `These runs differ in ${countOf(moreSettings, 'more setting')}. A comparison's Config tab lists them all.`;
  setText(footnote, moreSettings > 0 ? more : '');
  table.element.ariaBusy = 'false';
  table.show(overview);
  drawActions();
}

const refresh = coalesced(
  async () => {
    shown = (await ask('runsOverview', state.overview.query, shown?.stamp ?? null)) ?? shown;
    if (shown) draw(shown.overview);
  },
  (error) => {
    // The rows on screen answer an earlier search, so they are greyed.
    table.element.ariaBusy = 'true';
    problems.show(messageOf(error), () => notices([messageOf(error)]));
  },
);

document.body.append(
  element('header', {}, element('h1', {}, 'All runs'), count, search, setup.element),
  element('div', { class: 'controls actions' }, compare, tickedActions, tickedCount, table.columnsToggle),
  problems.element,
  table.element,
  footnote,
);
drawActions();
listen((message) => (message.type === 'runs' || message.type === 'changed') && refresh());
setInterval(refresh, REFRESH_EVERY_MS);
