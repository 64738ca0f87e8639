import type { LoggedCurves } from '../../../src/metrics/loggedKeys';
import { DIFFUSION_KL, SUCCESS_RATE } from '../../../src/results/diffusion/result';
import type { DiffusionCheckpoint, ResultsView } from '../../../src/results/view';
import { IntervalChart, type IntervalChartData } from '../../charts/intervalChart';
import { element } from '../../dom';
import { figure, headline } from '../../ui/parts';
import { withFailures } from '../failures';
import { klCards } from '../klCards';
import { loggedSeries, picking, spansTraining } from '../overTraining';
import { LoggedCurvesLoader, watchLink, type PageActions, type ResultsPane } from '../resultsPage';
import { breakdownChart, BREAKDOWNS, klOverCheckpoints, valueOverCheckpoints } from './diffusionCharts';
import { breakdownTable, checkpointsTable, likelihoodTable, provenance, setsTable } from './diffusionTables';

const LOGGED_COLOURS = ['--reward', '--run-4'];

interface Drawing {
  chart: IntervalChart;
  title: string;
  data: IntervalChartData;
}

export class DiffusionPane implements ResultsPane<DiffusionCheckpoint> {
  readonly element = element('div');
  readonly labels = {
    tab: 'Diffusion KL',
    empty: 'No KL has been computed for this diffusion policy yet. You need a .npz or .npy file of observations.',
    action: 'Compute KL vs reference',
  };
  readonly command = 'computeKl';
  private readonly breakdowns = BREAKDOWNS.map((breakdown) => ({ breakdown, chart: new IntervalChart() }));
  private readonly besideReward = new IntervalChart();
  private readonly besideSuccess = new IntervalChart();
  private readonly values = new IntervalChart();
  private readonly overTraining = element('div', { class: 'charts' });
  private readonly logged = new LoggedCurvesLoader('diffusion');
  showLogged = (): void => undefined;

  constructor(private readonly page: PageActions) {}

  show(shown: DiffusionCheckpoint, view: ResultsView<DiffusionCheckpoint>): void {
    const { checkpoints } = view;
    const figures = this.breakdowns.map(({ breakdown, chart }) =>
      figure(`${breakdown.title}, at ${shown.name}`, chart),
    );
    this.element.replaceChildren(
      headline(`KL of ${shown.name} vs ${shown.summary.reference.name}`, `in ${DIFFUSION_KL.unit}`),
      element('div', { class: 'cards' }, ...klCards(shown.summary, 'KL')),
      this.overTraining,
      element('div', { class: 'charts' }, ...figures),
      provenance(shown),
      setsTable(shown),
      likelihoodTable(shown),
      ...BREAKDOWNS.map((breakdown) => breakdownTable(shown, breakdown)),
      ...(checkpoints.length > 1 ? [checkpointsTable(checkpoints, this.page.pick)] : []),
      watchLink(),
    );
    for (const { breakdown, chart } of this.breakdowns) chart.draw(breakdownChart(shown.summary, breakdown));
    this.drawTraining(view);
    this.showLogged = () => this.logged.load(() => this.drawTraining(view));
  }

  private drawTraining(view: ResultsView<DiffusionCheckpoint>): void {
    const { checkpoints } = view;
    const kl = klOverCheckpoints(checkpoints);
    // Checkpoints without steps cannot be placed among the logged ones.
    const curves = kl.categories ? [] : this.logged.curves;
    const beside = (chart: IntervalChart, rightTitle: string, own: LoggedCurves): Drawing => {
      const series = own.map(({ label, curve }, at) => loggedSeries(curve, label, LOGGED_COLOURS[at], true));
      const title = `KL over training${own.length > 0 ? `, beside ${rightTitle}` : ''}`;
      return { chart, title, data: { ...kl, rightTitle, series: [...kl.series, ...series] } };
    };
    const [rewards, success] = [false, true].map((wanted) =>
      curves.filter(({ label }) => (label === SUCCESS_RATE) === wanted),
    );
    const value = valueOverCheckpoints(checkpoints);
    const isSeveral = spansTraining(view);
    const charts = [
      ...(isSeveral || rewards.length > 0 ? [beside(this.besideReward, 'episode reward', rewards)] : []),
      ...(success.length > 0 ? [beside(this.besideSuccess, SUCCESS_RATE, success)] : []),
      ...(isSeveral && value.series.length > 0
        ? [{ chart: this.values, title: "The critic's value over training", data: value }]
        : []),
    ];
    this.overTraining.replaceChildren(...charts.map(({ title, chart }) => figure(title, chart)));
    for (const { chart, data } of charts) chart.draw(withFailures(data, view), picking(checkpoints, this.page.pick));
  }
}
