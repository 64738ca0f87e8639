import { countOf, formatNumber, formatPercent } from '../../../src/base/format';
import type { Bin, Distribution } from '../../../src/results/kl/distribution';
import {
  breakdownCells,
  BREAKDOWNS,
  CHANGE_PERCENTILES,
  figureLabels,
  KL_PERCENTILES,
  MAIN_FIGURES,
  positionLabel,
  rangeLabel,
  truncationNotes,
  type Figure,
} from '../../../src/results/kl/distributionLabels';
import type { KlCheckpoint, ResultsView } from '../../../src/results/view';
import { IntervalChart, type IntervalChartData } from '../../charts/intervalChart';
import { element, link } from '../../dom';
import { asker } from '../../requests';
import { state } from '../../state';
import { figure, folded, plainTable, quiet, table, titled, type Cell } from '../../ui/parts';
import { analyse, subjectOf, whyNoAnalysis, type KlTab } from './klTab';

/** On-task is blue and off-task orange elsewhere, so several sets of one role avoid those two. */
const SET_COLOURS = [6, 3, 5, 4, 7, 8, 9, 2];
const MEAN_KL = 'mean KL, nats per token';
const CHARTS = [
  {
    key: 'histogram',
    title: 'Histogram of KL per token',
    xTitle: 'KL, nats',
    yTitle: "% of the set's tokens",
    label: rangeLabel,
  },
  {
    key: 'byPosition',
    title: 'KL by position',
    xTitle: 'position in the scored text',
    yTitle: MEAN_KL,
    label: positionLabel,
  },
  {
    key: 'byEntropy',
    title: "KL by the reference's entropy",
    xTitle: 'entropy, nats',
    yTitle: MEAN_KL,
    label: rangeLabel,
  },
] as const;

function chartOf(
  { key, title, xTitle, yTitle, label }: (typeof CHARTS)[number],
  sets: Distribution[],
): IntervalChartData {
  const bins = sets.flatMap((set) => set[key]).sort((first, second) => (first.to < second.to ? -1 : 1));
  const isHistogram = key === 'histogram';
  const series = sets.map((set, index) => {
    const isAlone = sets.filter(({ role }) => role === set.role).length === 1;
    const point = (bin: Bin): IntervalChartData['series'][number]['points'][number] => ({
      x: label(bin),
      y: isHistogram ? (100 * bin.tokens) / set.tokens : bin.meanKl,
      interval: null,
      tooltip: [
        set.name,
        `${countOf(bin.tokens, 'token')} (${formatPercent(bin.tokens / set.tokens)})`,
        `${MEAN_KL}: ${formatNumber(bin.meanKl)}`,
      ],
    });
    const points = set[key].filter(({ tokens }) => tokens > 0).map(point);
    return {
      label: set.name,
      colour: isAlone ? `--${set.role}` : `--run-${SET_COLOURS[index % SET_COLOURS.length]}`,
      secondary: set.role === 'off-task',
      points,
    };
  });
  const categories = [...new Set(bins.map(label))];
  return {
    kind: isHistogram ? 'bar' : 'line',
    sideBySide: true,
    categories,
    xTitle,
    yTitle,
    logScale: state.logScale && !isHistogram,
    series,
    description: `${title}, for each set.`,
  };
}

function breakdownTables(sets: Distribution[]): HTMLElement[] {
  return BREAKDOWNS.flatMap((by) => {
    const [header, ...rows] = breakdownCells(sets, by);
    return rows.length > 0 ? titled(`KL by ${by}`, plainTable(`KL by ${by}`, header, rows, 2)) : [];
  });
}

export class DistributionTab implements KlTab {
  readonly element = element('div');
  private readonly charts = CHARTS.map(() => new IntervalChart());
  private readonly ask = asker('distribution', this.element);

  show(shown: KlCheckpoint, view: ResultsView<KlCheckpoint>): void {
    const subject = subjectOf(shown);
    // These figures do not depend on the page's measure or unit.
    this.ask([{ ...subject, measure: 'kl', per: 'token' }], (sets) => {
      const measure = (): void => analyse({ kind: 'jensen-shannon', subject });
      const rowOf = (row: Figure, alike?: Figure[]): Cell[] => [
        row.label,
        ...figureLabels(row, sets, alike).map((text, at) =>
          row.value(sets[at]) === null && !row.isShare && !whyNoAnalysis(shown, view) ? link('Measure', measure) : text,
        ),
      ];
      const header = ['', ...sets.map((set) => set.name)];
      const percentiles = (name: string, figures: Figure[]): HTMLElement =>
        folded(
          name,
          plainTable(
            name,
            header,
            figures.map((row) => rowOf(row, figures)),
            1,
          ),
        );
      const caption =
        'This tab always shows KL(checkpoint ‖ reference), with every token weighted equally. ± is the standard error over prompts.';
      this.element.replaceChildren(
        element('div', { class: 'charts compact' }, ...CHARTS.map(({ title }, at) => figure(title, this.charts[at]))),
        ...truncationNotes(sets).map((note) => quiet(note)),
        element('div', { class: 'columns' }, ...breakdownTables(sets)),
        table(
          'Statistics',
          caption,
          header,
          MAIN_FIGURES.map((row) => rowOf(row)),
          1,
        ),
        percentiles('Percentiles of KL, in nats', KL_PERCENTILES),
        percentiles('Percentiles of the change in token probability', CHANGE_PERCENTILES),
      );
      CHARTS.forEach((chart, at) => this.charts[at].draw(chartOf(chart, sets)));
    });
  }
}
