import { columnFormat, TABLE_DIGITS } from '../../../src/base/columnFormat';
import type { Interval } from '../../../src/base/statistics';
import type { LoggedBeside } from '../../../src/metrics/loggedBeside';
import { ofRole } from '../../../src/results/kl/difference';
import { intervalLabel, measureName, NO_INTERVAL, ratioLabel, unitLabel } from '../../../src/results/kl/labels';
import { ROLES } from '../../../src/results/kl/result';
import { isKlFormula } from '../../../src/results/kl/summary';
import type { KlCheckpoint, ResultsView } from '../../../src/results/view';
import { IntervalChart, type IntervalChartData, type OnPick } from '../../charts/intervalChart';
import { element, link } from '../../dom';
import { asker } from '../../requests';
import { state } from '../../state';
import { select } from '../../ui/controls';
import { figure, folded, largestSize, plainTable, quiet, shaded, table, termList, titled } from '../../ui/parts';
import { withFailures } from '../failures';
import {
  checkpointChoices,
  checkpointLabel,
  keyOf,
  loggedSeries,
  picking,
  type CheckpointPlace,
} from '../overTraining';
import { overCheckpoints, tokenWeightedSeries } from './klCharts';
import { subjectOf } from './klTab';

function ratioChart(checkpoints: KlCheckpoint[], like: IntervalChartData): IntervalChartData {
  const points = checkpoints.flatMap((checkpoint, at) => {
    const { ratio } = checkpoint.summary;
    const x = like.categories?.[at] ?? Number(checkpoint.step);
    return ratio.value === null
      ? []
      : [{ x, y: ratio.value, interval: ratio.interval, tooltip: [`off ÷ on: ${ratioLabel(ratio)}`] }];
  });
  const series = [{ label: 'off ÷ on', colour: '--run-4', secondary: false, points }];
  return {
    ...like,
    series,
    yTitle: 'ratio',
    description: 'The ratio over training. The table "All checkpoints" has the numbers.',
  };
}

function verdict(interval: Interval | null): string {
  return !interval ? '' : interval.low > 0 ? 'higher' : interval.high < 0 ? 'lower' : 'no clear change';
}

/** Shows all of a setup's checkpoints over training, beside what the trainer logged. */
export class Trajectory {
  private readonly chart = new IntervalChart();
  private readonly ratio = new IntervalChart();
  readonly mainFigure = figure('On-task and off-task over training', this.chart);
  readonly ratioFigure = figure('Off-task ÷ on-task over training', this.ratio);
  readonly loggedNotes = element('div');
  private readonly differenceTable = element('div');
  private readonly from = select('Compared with', (key) => {
    this.fromKey = key;
    this.showDifference?.();
  });
  readonly difference = titled('Difference between two checkpoints', this.from.element, this.differenceTable);
  private readonly askLogged = asker('logged', this.loggedNotes);
  private readonly askDifference = asker('difference', this.differenceTable);
  private fromKey: string | undefined;
  private showDifference: (() => void) | undefined;
  private drawn = '';

  constructor(private readonly onPick: (checkpoint: CheckpointPlace) => void) {}

  show(shown: KlCheckpoint, view: ResultsView<KlCheckpoint>): void {
    const { checkpoints } = view;
    const means = overCheckpoints(checkpoints, state.logScale);
    const data = withFailures(means, view);
    const pick = picking(checkpoints, this.onPick);
    this.ratio.draw(withFailures(ratioChart(checkpoints, means), view));
    this.drawn = '';
    this.chart.draw(data, pick);
    this.showLogged = () =>
      this.askLogged([subjectOf(shown)], (logged) => this.drawLogged(logged, data, pick, checkpoints));
    this.showDifference = () => this.compare(shown, checkpoints);
    if (checkpoints.length > 1) this.showDifference();
  }

  /** Fetches the trainer's logged KL and reward, and adds them to the chart. */
  showLogged: () => void = () => undefined;

  grid(checkpoints: KlCheckpoint[]): HTMLElement {
    const { sets, measure, per } = checkpoints[0].summary;
    const means = checkpoints.flatMap(({ summary }) => summary.sets.map(({ mean }) => mean));
    const most = largestSize(means);
    const format = columnFormat(means, TABLE_DIGITS);
    const rows = checkpoints.map((checkpoint) => [
      link(checkpointLabel(checkpoint, checkpoints), () => this.onPick(checkpoint)),
      ...checkpoint.summary.sets.map(({ mean, interval }) =>
        shaded(element('td', { title: `95% interval: ${intervalLabel(interval)}` }, format(mean)), mean, most),
      ),
    ]);
    const caption = `Each set's mean ${measureName(measure)}, in ${unitLabel(per)}.`;
    return table(
      'Sets by checkpoint',
      caption,
      ['checkpoint', ...sets.map(({ name, role }) => `${name} (${role})`)],
      rows,
      1,
    );
  }

  private drawLogged(logged: LoggedBeside, data: IntervalChartData, pick: OnPick, checkpoints: KlCheckpoint[]): void {
    if (this.drawn === (this.drawn = JSON.stringify(logged))) return;
    const { reward, kl, notes } = logged;
    const isKl = isKlFormula(checkpoints[0].summary.measure);
    const beside = [
      ...(kl && isKl
        ? [loggedSeries(kl, 'logged KL', '--vscode-descriptionForeground', false), ...tokenWeightedSeries(checkpoints)]
        : []),
      ...(reward ? [loggedSeries(reward, 'reward (right axis)', '--reward', true)] : []),
    ];
    // Checkpoints without steps cannot be placed among the logged ones.
    if (!data.categories && beside.length > 0) this.chart.draw({ ...data, series: [...data.series, ...beside] }, pick);
    const title = kl ? "Why the trainer's logged KL differs" : "Why the trainer's KL is not shown";
    this.loggedNotes.replaceChildren(...(isKl ? [folded(title, termList(notes))] : []));
  }

  private compare(shown: KlCheckpoint, checkpoints: KlCheckpoint[]): void {
    const others = checkpoints.filter((other) => other !== shown);
    const from =
      others.find((other) => keyOf(other) === this.fromKey) ?? checkpoints[checkpoints.indexOf(shown) - 1] ?? others[0];
    this.from.update(checkpointChoices(others, checkpoints), keyOf(from));
    this.askDifference([{ ...subjectOf(shown), from: subjectOf(from) }], (difference) => {
      const { measure, per } = shown.summary;
      const estimates = [
        ...ROLES.flatMap((role) => [ofRole(difference, role) ?? []].flat().map((each) => ({ ...each, name: role }))),
        ...difference.sets.filter(({ role }) => Number(ofRole(difference, role)?.sets) > 1),
      ];
      const rows = estimates.map(({ name, mean, interval }) => [
        name,
        verdict(interval),
        mean,
        interval ?? NO_INTERVAL,
      ]);
      this.differenceTable.replaceChildren(
        quiet(
          `${measureName(measure)} at ${shown.name} minus that at ${from.name}, in ${unitLabel(per)}. The interval is a paired bootstrap over prompts.`,
        ),
        plainTable('Difference', ['', '', 'difference', '95% interval'], rows, 2),
      );
    });
  }
}
