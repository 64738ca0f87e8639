import { messageOf } from '../../src/base/errors';
import type { ComparedRun, ComparisonView } from '../../src/metrics/compare/view';
import { queryFigures, rolloutFigures } from '../../src/metrics/rollouts/statistics';
import type {
  RolloutHistory,
  RolloutQuery,
  RolloutRequest,
  RolloutView,
  Search,
} from '../../src/metrics/rollouts/view';
import type { RolloutAsker } from '../../src/protocol/rollouts';
import { element, link, notices, Section, setText } from '../dom';
import { ask } from '../requests';
import { remember, state } from '../state';
import { checkbox, choicesFrom, choicesOf, select, textField, type Choice } from '../ui/controls';
import { card } from '../ui/parts';
import type { CompareModel } from './model';
import { groupBlock, type GroupActions } from './rollouts/groupBlock';
import { HistoryCharts } from './rollouts/historyCharts';
import { LatestQuestion } from './rollouts/latestQuestion';
import type { RolloutsState } from './rolloutsState';

const PAGE = 20;
const MOST_STEPS_LISTED = 200;
const LATEST = 'latest';
const SEARCH_AFTER_MS = 400;
/** A dump grows without a word in the logs, so a fresh one is looked at again. */
const LOOK_AGAIN_AFTER_MS = 2000;
const THIS_PAGE = String(Math.random());

function sortChoices(keys: string[]): Choice<string>[] {
  const both = keys.flatMap((by) =>
    [true, false].map((descending) => ({
      value: JSON.stringify({ by, descending }),
      label: `${descending ? 'highest' : 'lowest'} ${by}`,
    })),
  );
  return [{ value: 'null', label: 'original order' }, ...both];
}

/** A long run's list has evenly spaced steps, and all those near the one shown. */
function stepChoices(steps: number[], shown: number | null): Choice<string>[] {
  const [stride, at] = [Math.ceil(steps.length / MOST_STEPS_LISTED), steps.indexOf(shown ?? NaN)];
  const listed = steps.filter((_, index) => index % stride === 0 || Math.abs(index - at) <= stride).reverse();
  return [{ value: LATEST, label: `latest (${steps.at(-1)})` }, ...choicesOf(listed.map(String))];
}

export class RolloutsPage {
  private runs: ComparedRun[] = [];
  /** The path of the run that everything on screen is of. */
  private shownRun: string | undefined;
  private view: RolloutView | undefined;
  private history: RolloutHistory | undefined;
  private typing: number | undefined;
  private looking: number | undefined;
  private readonly stepQuestion = new LatestQuestion((error) => this.fail(error));
  private readonly historyQuestion = new LatestQuestion((error) => this.failHistory(error));

  private readonly run = select('Run', (run) => this.change({ run, source: null }));
  private readonly source = select('From', (source) => this.change({ source }));
  private readonly step = select('Step', (step) => this.change({ step: step === LATEST ? null : Number(step) }));
  private readonly filter = select<RolloutRequest['filter']>('Groups', (filter) => this.change({ filter }));
  private readonly sort = select('Sort', (sort) => this.change({ sort: JSON.parse(sort) as RolloutsState['sort'] }));
  private readonly stepControls = element(
    'div',
    { class: 'controls' },
    this.source.element,
    this.step.element,
    link('Earlier', () => this.move(-1)),
    link('Later', () => this.move(1)),
    this.filter.element,
    this.sort.element,
  );
  private readonly following = element(
    'span',
    { hidden: '' },
    'Following one prompt. ',
    link('Show all prompts', () => this.change({ prompt: null })),
  );
  private readonly searchControls = element(
    'div',
    { class: 'controls search', hidden: '' },
    textField('Search responses', 'sys.exit', state.rollouts.search.text, (text) => {
      clearTimeout(this.typing);
      this.typing = setTimeout(() => this.search({ text }), SEARCH_AFTER_MS);
    }),
    checkbox('Match case', state.rollouts.search.matchesCase, (matchesCase) => this.search({ matchesCase })),
    checkbox('Regular expression', state.rollouts.search.isRegex, (isRegex) => this.search({ isRegex })),
    this.following,
  );
  private readonly figures = new Section(element('div'));
  private readonly charts = new HistoryCharts((step) => this.change({ step }));
  private readonly historyProblem = new Section(element('div'));
  private readonly groups = new Section(element('div'));
  private readonly position = element('span', { class: 'quiet' });
  private readonly previous = link('Previous', () => this.turn(-1));
  private readonly next = link('Next', () => this.turn(1));
  private readonly pager = element('div', { class: 'controls', hidden: '' }, this.position, this.previous, this.next);
  readonly element = element(
    'section',
    { class: 'scrolls rollouts' },
    element('div', { class: 'controls' }, this.run.element, this.stepControls),
    this.searchControls,
    this.figures.element,
    this.charts.element,
    this.historyProblem.element,
    this.groups.element,
    this.pager,
  );

  constructor(private readonly model: CompareModel) {}

  update({ runs }: ComparisonView): void {
    this.runs = runs;
    this.refresh();
  }

  private get query(): RolloutQuery {
    const { search, prompt } = state.rollouts;
    return { search: search.text === '' ? null : search, prompt };
  }

  private refresh(): void {
    clearTimeout(this.looking);
    const run = (this.runs.find(({ path }) => path === state.rollouts.run) ?? this.runs.at(0))?.path;
    if (run !== this.shownRun) this.clear(run);
    if (run === undefined || state.tab !== 'rollouts' || !this.model.view) return;
    this.run.update(
      this.runs.map(({ name, path }) => ({ value: path, label: name })),
      run,
    );
    this.run.element.hidden = this.runs.length < 2;
    this.following.hidden = state.rollouts.prompt === null;
    const asker = { run, page: THIS_PAGE };
    const { source, step, filter, sort, first } = state.rollouts;
    const request = { ...this.query, source, step, filter, sort, first, count: PAGE };
    const send = (): Promise<RolloutView> => ask('rollouts', asker, request);
    if (this.stepQuestion.ask([run, request], send, (view) => this.draw(view, asker, request))) this.setBusy(true);
    this.refreshHistory(asker);
  }

  private refreshHistory(asker: RolloutAsker): void {
    const [{ query }, { source }] = [this, state.rollouts];
    const hasSearch = Boolean(query.search);
    if (!hasSearch && !query.prompt) return this.clearHistory();
    const use = (history: RolloutHistory): void => {
      this.history = history;
      this.historyProblem.show(null, () => []);
      this.charts.draw(hasSearch, history);
      if (history.unread > 0 && state.tab === 'rollouts') this.refreshHistory(asker);
    };
    if (!this.historyQuestion.ask([asker, source, query], () => ask('rolloutHistory', asker, source, query), use))
      return;
    this.history = undefined;
    this.historyProblem.show(null, () => []);
    this.charts.draw(hasSearch);
  }

  /** Nothing of one run may stay on screen, or arrive later, under the name of another. */
  private clear(run: string | undefined): void {
    [this.shownRun, this.view] = [run, undefined];
    this.stepQuestion.forget();
    this.clearHistory();
    this.stepControls.hidden = this.searchControls.hidden = true;
    this.showOnly('Reading the rollouts…');
  }

  private clearHistory(): void {
    this.history = undefined;
    this.historyQuestion.forget();
    this.historyProblem.show(null, () => []);
    this.charts.hide();
  }

  private showOnly(message: string): void {
    this.figures.show(message, () => [element('p', { class: 'verdict' }, message)]);
    this.groups.show(null, () => []);
    this.pager.hidden = true;
  }

  private fail(error: unknown): void {
    this.setBusy(false);
    this.showOnly(messageOf(error));
  }

  private failHistory(error: unknown): void {
    const message = messageOf(error);
    this.charts.hide();
    this.historyProblem.show(message, () => notices([message]));
    this.historyProblem.element.hidden = Boolean(this.view?.problem);
  }

  /** What is on screen belongs to the last question, so it is greyed until this one is answered. */
  private setBusy(isBusy: boolean): void {
    for (const part of [this.figures, this.groups]) part.element.ariaBusy = String(isBusy);
  }

  private change(change: Partial<RolloutsState>): void {
    remember({ rollouts: { ...state.rollouts, run: this.shownRun ?? null, first: 0, ...change } });
    this.refresh();
  }

  private search(change: Partial<Search>): void {
    this.change({ search: { ...state.rollouts.search, ...change } });
  }

  /** A prompt comes once in an epoch, so while one is followed the steps that lack it are passed over. */
  private move(by: number): void {
    const withPrompt = this.history?.steps.flatMap(({ step, found }) => (found?.responses ? step : []));
    const steps = (state.rollouts.prompt === null ? undefined : withPrompt) ?? this.view?.steps ?? [];
    const from = state.rollouts.step ?? this.view?.step ?? NaN;
    const step = by > 0 ? steps.find((each) => each > from) : steps.findLast((each) => each < from);
    if (step !== undefined) this.change({ step });
  }

  private turn(by: number): void {
    this.change({ step: this.view?.step, first: Math.max(0, (this.view?.first ?? 0) + by * PAGE) });
    this.element.scrollTop = 0;
  }

  private drawControls({ sources, source, steps, step, sortKeys }: RolloutView): void {
    const { sort, filter } = state.rollouts;
    this.stepControls.hidden = this.searchControls.hidden = steps.length === 0;
    this.source.update(choicesOf(sources), source ?? '');
    this.source.element.hidden = sources.length < 2;
    this.step.update(stepChoices(steps, step), state.rollouts.step === null ? LATEST : String(step));
    this.filter.update(choicesFrom({ all: 'all', varied: 'with variance', flat: 'no variance' }), filter);
    this.sort.update(sortChoices(sortKeys), JSON.stringify(sort && sortKeys.includes(sort.by) ? sort : null));
  }

  private draw(view: RolloutView, asker: RolloutAsker, { search, prompt }: RolloutQuery): void {
    this.view = view;
    const { source, step, statistics, found, groups, notes, problem, first, total } = view;
    this.setBusy(false);
    this.drawControls(view);
    this.historyProblem.element.hidden = problem !== null;
    clearTimeout(this.looking);
    if (view.isFresh) this.looking = setTimeout(() => this.refresh(), LOOK_AGAIN_AFTER_MS);
    if (!statistics || !found || source === null || step === null) return this.showOnly(problem ?? '');
    if (found.responses === 0) return this.showOnly(`This prompt was not sampled at step ${step}.`);

    const figures = search || prompt ? queryFigures(found) : rolloutFigures(statistics);
    this.figures.show([figures, notes], () => [
      element(
        'div',
        { class: 'cards' },
        ...figures.map(({ title, value, detail }) => card(title, '', value, [detail])),
      ),
      ...notices(notes),
    ]);
    const actions: GroupActions = {
      fetch: (id) => ask('rolloutResponse', asker, source, step, { search, prompt, id }),
      follow: prompt ? undefined : (promptId) => this.change({ prompt: promptId, step, filter: 'all' }),
    };
    this.groups.show([source, step, search, prompt, groups], () => groups.map((group) => groupBlock(group, actions)));
    const none = found.matches === 0 ? `No response of step ${step} matches.` : 'No group matches the filter.';
    setText(this.position, total === 0 ? none : `Prompts ${first + 1} to ${first + groups.length} of ${total}`);
    this.pager.hidden = false;
    this.previous.hidden = first === 0;
    this.next.hidden = first + groups.length >= total;
  }
}
