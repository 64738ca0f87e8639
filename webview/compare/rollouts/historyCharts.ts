import { countOf, formatNumber, formatPercent } from '../../../src/base/format';
import type { QueryFigures, RolloutHistory } from '../../../src/metrics/rollouts/view';
import { IntervalChart, type ChartSeries, type IntervalChartData } from '../../charts/intervalChart';
import { element, setText } from '../../dom';
import { figure } from '../../ui/parts';

interface Line {
  key: keyof QueryFigures;
  label: string;
  colour: string;
  secondary?: boolean;
}

const [BLUE, ORANGE] = ['--run-0', '--run-1'];

const OF_A_SEARCH: { title: string; unit: string; lines: Line[] }[] = [
  {
    title: 'Responses that match, by step',
    unit: '% of responses',
    lines: [{ key: 'rate', label: 'matches', colour: ORANGE }],
  },
  {
    title: 'Reward with and without a match',
    unit: 'mean reward',
    lines: [
      { key: 'rewardOfMatches', label: 'matches', colour: ORANGE },
      { key: 'rewardOfOthers', label: 'others', colour: BLUE, secondary: true },
    ],
  },
];
const OF_A_PROMPT: typeof OF_A_SEARCH = [
  {
    title: 'Reward of this prompt, by step',
    unit: 'mean reward',
    lines: [{ key: 'meanReward', label: 'reward', colour: BLUE }],
  },
  {
    title: 'Length of its responses',
    unit: 'characters',
    lines: [{ key: 'meanLength', label: 'mean length', colour: BLUE }],
  },
];

function seriesOf({ steps }: RolloutHistory, { key, label, colour, secondary = false }: Line): ChartSeries {
  const points = steps.flatMap(({ step, found, note }) => {
    const value = found?.[key] ?? null;
    if (!found || value === null || !Number.isFinite(Number(value))) return [];
    const { responses, matches } = found;
    const count =
      key === 'rewardOfMatches' ? Number(matches) : responses - (key === 'rewardOfOthers' ? Number(matches) : 0);
    const said = key === 'rate' ? `${formatPercent(value)}: ${matches} of` : `${label}: ${formatNumber(value)}, over`;
    const tooltip = [`${said} ${countOf(count, 'response')}`, ...(note?.split(/(?<=\.) /) ?? [])];
    return [{ x: step, y: key === 'rate' ? 100 * value : value, interval: null, tooltip }];
  });
  return { label, colour, secondary, points };
}

/** A search or a prompt over all steps. A click on a point opens its step. */
export class HistoryCharts {
  private readonly charts = [new IntervalChart(), new IntervalChart()];
  private readonly figures = this.charts.map((chart) => figure('', chart));
  private readonly status = element('p', { class: 'quiet', role: 'status' });
  readonly element = element('div', { hidden: '' }, element('div', { class: 'charts' }, ...this.figures), this.status);
  private shown = '';

  constructor(private readonly onPick: (step: number) => void) {}

  hide(): void {
    this.element.hidden = true;
  }

  /** Without a history, the charts are empty until the first steps have been read. */
  draw(hasSearch: boolean, history: RolloutHistory = { steps: [], unread: NaN }): void {
    this.element.hidden = false;
    const { steps, unread } = history;
    const noted = steps.filter(({ note }) => note !== null).length;
    const doubts =
      noted > 0
        ? ` ${countOf(noted, 'step')} may be incomplete or come from an evaluation. Hover over a point for details.`
        : '';
    setText(
      this.status,
      unread === 0
        ? `Click a point to open its step.${doubts}`
        : `Reading the steps…${steps.length > 0 ? ` ${steps.length} of ${steps.length + unread} so far.` : ''}`,
    );
    if (this.shown === (this.shown = JSON.stringify([hasSearch, steps]))) return;
    const failures = steps.flatMap(({ step, found, note }) => (found ? [] : [{ x: step, reason: note ?? '' }]));
    (hasSearch ? OF_A_SEARCH : OF_A_PROMPT).forEach(({ title, unit, lines }, index) => {
      setText(this.figures[index].firstElementChild as HTMLElement, title);
      const data: IntervalChartData = {
        ...{ kind: 'line', categories: null, xTitle: 'step', yTitle: unit, logScale: false, description: title },
        series: lines.map((line) => seriesOf(history, line)),
        failures: failures.length > 0 ? failures : undefined,
      };
      this.charts[index].draw(data, (step) => this.onPick(Number(step)));
    });
  }
}
