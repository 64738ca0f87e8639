import { subsampleLabel } from '../../../src/results/kl/labels';
import { DEVICE_LABELS } from '../../../src/results/result';
import { PAIR_NOTE, STEP_NOTE } from '../../../src/results/reward/labels';
import type { ResultsView, RewardCheckpoint } from '../../../src/results/view';
import { IntervalChart } from '../../charts/intervalChart';
import { element, link } from '../../dom';
import { send } from '../../state';
import { choicesOf, select } from '../../ui/controls';
import { figure, folded, headline, quiet, termList } from '../../ui/parts';
import { withFailures } from '../failures';
import { picking, spansTraining } from '../overTraining';
import { LoggedCurvesLoader, watchLink, type PageActions, type ResultsPane } from '../resultsPage';
import { accuracyOverCheckpoints, margins, rewardByLength, stepScores } from './rewardCharts';
import { checkpointsTable, pairCards, stepCards } from './rewardFigures';
import { worstSamples } from './worstSamples';
import './reward.css';

const LOGGED_NOTE =
  'The trainer logs accuracy on its own batches or evaluation set, usually in 16-bit precision, so it can differ from the accuracy on your sets.';

export class RewardPane implements ResultsPane<RewardCheckpoint> {
  readonly element = element('div', { class: 'reward' });
  readonly labels = {
    tab: 'Reward model',
    empty: 'No pairs have been scored with this reward model yet.',
    action: 'Score preference pairs',
  };
  readonly command = 'scorePairs';
  private readonly charts = { accuracy: new IntervalChart(), scores: new IntervalChart(), length: new IntervalChart() };
  private readonly trajectory = element('div', { class: 'charts' });
  private setName: string | undefined;
  private readonly set = select('Set', (name) => {
    this.setName = name;
    this.page.draw();
  });
  private readonly logged = new LoggedCurvesLoader('reward');
  showLogged = (): void => undefined;

  constructor(private readonly page: PageActions) {}

  show(shown: RewardCheckpoint, view: ResultsView<RewardCheckpoint>): void {
    const { checkpoints } = view;
    const { charts } = this;
    const { sets } = shown.summary;
    const set = sets.find(({ name }) => name === this.setName) ?? sets[0];
    const arePairs = set.kind === 'pairs';
    this.set.update(choicesOf(sets.map(({ name }) => name)), set.name);
    const facts = [
      ['Measure', arePairs ? PAIR_NOTE : STEP_NOTE],
      ['Set', `${set.file}${set.subsample ? ` (${subsampleLabel(set.subsample)})` : ''}, tokenized ${set.tokenized}.`],
      ['Model', `Scored by ${shown.head} on ${DEVICE_LABELS[shown.device.name]}, in float32.`],
      ['Logged accuracy', LOGGED_NOTE],
    ];
    this.element.replaceChildren(
      element(
        'div',
        { class: 'controls' },
        headline(`${shown.name} on ${set.name}`, ''),
        ...(sets.length > 1 ? [this.set.element] : []),
      ),
      element('div', { class: 'cards' }, ...(arePairs ? pairCards(set) : stepCards(set))),
      this.trajectory,
      element(
        'div',
        { class: 'charts' },
        figure(arePairs ? 'Histogram of margins' : 'Histogram of step scores', charts.scores),
        ...(arePairs ? [figure('Reward by length', charts.length)] : []),
      ),
      folded('How this was computed', termList(facts)),
      ...(checkpoints.length * sets.length > 1 ? [checkpointsTable(checkpoints, this.page.pick)] : []),
      worstSamples(set),
      quiet(link('Score other checkpoints or sets', () => send({ type: 'command', name: this.command, run: 0 }))),
      watchLink(),
    );
    charts.scores.draw(arePairs ? margins(set) : stepScores(set));
    if (arePairs) charts.length.draw(rewardByLength(set));
    this.drawAccuracy(view);
    this.showLogged = () => this.logged.load(() => this.drawAccuracy(view));
  }

  private drawAccuracy(view: ResultsView<RewardCheckpoint>): void {
    const { checkpoints } = view;
    const data = withFailures(accuracyOverCheckpoints(checkpoints, this.logged.curves), view);
    const hasLogged = data.series.length > checkpoints[0].summary.sets.length;
    const hasLabels = checkpoints[0].summary.sets.some(({ accuracy }) => accuracy !== null);
    this.trajectory.hidden = !hasLabels || (!spansTraining(view) && !hasLogged);
    if (this.trajectory.hidden) return;
    this.trajectory.replaceChildren(figure('Accuracy over training', this.charts.accuracy));
    this.charts.accuracy.draw(data, picking(checkpoints, this.page.pick));
  }
}
