import { measureName } from '../../../src/results/kl/labels';
import type { KlCheckpoint, ResultsView } from '../../../src/results/view';
import { IntervalChart } from '../../charts/intervalChart';
import { element } from '../../dom';
import { state } from '../../state';
import { figure } from '../../ui/parts';
import { klCards } from '../klCards';
import { picking, spansTraining, type CheckpointPlace } from '../overTraining';
import { watchLink } from '../resultsPage';
import { bySet } from './klCharts';
import { highestSamples } from './klSamples';
import type { KlTab } from './klTab';
import { checkpointsTable, provenance, setsTable } from './klTables';
import { scoreCards, scoreOverCheckpoints, scoresTable } from './scores';
import { Trajectory } from './trajectory';

export class OverviewTab implements KlTab {
  readonly element = element('div');
  readonly trajectory: Trajectory;
  private readonly sets = new IntervalChart();
  private readonly scores = new IntervalChart();

  constructor(private readonly onPick: (checkpoint: CheckpointPlace) => void) {
    this.trajectory = new Trajectory(onPick);
  }

  show(shown: KlCheckpoint, view: ResultsView<KlCheckpoint>): void {
    const { checkpoints } = view;
    const { trajectory } = this;
    const ifSeveral = (parts: () => HTMLElement[]): HTMLElement[] => (checkpoints.length > 1 ? parts() : []);
    const hasRatio = checkpoints.some(({ summary }) => summary.ratio.value !== null);
    const hasScores = spansTraining(view) && checkpoints.some(({ score }) => score);
    const scoreFigure = hasScores ? [figure('Task score over training', this.scores)] : [];
    const setsFigure = figure(`Each set at ${shown.name}`, this.sets);
    const ratioFigure = ifSeveral(() => (hasRatio ? [trajectory.ratioFigure] : []));
    const charts = (...figures: HTMLElement[]): HTMLElement => element('div', { class: 'charts' }, ...figures);
    const { summary } = shown;
    this.element.replaceChildren(
      element('div', { class: 'cards' }, ...klCards(summary, measureName(summary.measure)), ...scoreCards(shown)),
      ...(spansTraining(view)
        ? [
            charts(trajectory.mainFigure),
            provenance(shown),
            trajectory.loggedNotes,
            charts(...scoreFigure, setsFigure, ...ratioFigure),
          ]
        : [charts(setsFigure), provenance(shown)]),
      ...scoresTable(shown),
      setsTable(shown),
      ...ifSeveral(() => [checkpointsTable(checkpoints), trajectory.grid(checkpoints), trajectory.difference]),
      ...highestSamples(shown),
      watchLink(),
    );
    if (spansTraining(view)) trajectory.show(shown, view);
    else trajectory.showLogged = () => undefined;
    if (hasScores) this.scores.draw(scoreOverCheckpoints(checkpoints), picking(checkpoints, this.onPick));
    this.sets.draw(bySet(shown, state.logScale));
  }
}
