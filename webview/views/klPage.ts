import { DEVICE_LABELS, MEASURE_LABELS, measureNote, SYMBOLS, textsLabel, unitLabel } from '../../src/protocol/labels';
import { AVERAGINGS, MEASURES, type Measure, type Per } from '../../src/protocol/results';
import type { CheckpointView, KlSelection, KlView } from '../../src/protocol/view';
import { IntervalChart } from '../charts/intervalChart';
import { element, notices } from '../dom';
import { remember, send, state } from '../state';
import { button, checkbox, select } from '../ui/controls';
import { bySet, checkpointLabel, overCheckpoints } from './klCharts';
import { highestSamples } from './klSamples';
import { cards, checkpointsTable, provenance, setsTable } from './klTables';

function choose(change: Partial<KlSelection>): void {
  remember({ selection: { ...state.selection, ...change } });
  send({ type: 'select', selection: state.selection });
}

function keyOf({ path, step }: CheckpointView): string {
  return `${path}@${step}`;
}

/** On-task against off-task KL, for the checkpoints that share a setup. */
export class KlPage {
  private view: KlView | undefined;
  private readonly measure = select<Measure>('Measure', (measure) => choose({ measure }));
  private readonly per = select<Per>('Unit', (per) => choose({ per }));
  private readonly setup = select('Setup', (setup) => choose({ setup }));
  private readonly checkpoint = select('Checkpoint', (checkpoint) => this.change({ checkpoint }));
  private readonly logScale = checkbox('Log scale', state.logScale, (logScale) => this.change({ logScale }));
  private readonly controls = element(
    'div',
    { class: 'controls' },
    ...[this.checkpoint, this.measure, this.per, this.setup].map((each) => each.element),
    this.logScale,
  );
  private readonly body = element('div');
  private readonly trajectory = new IntervalChart();
  private readonly sets = new IntervalChart();
  readonly element = element('section', { class: 'kl' }, this.controls, this.body);

  show(view: KlView): void {
    remember({ selection: view.selection });
    this.view = view;
    this.render(view);
  }

  private change(change: Partial<typeof state>): void {
    remember(change);
    if (this.view) this.render(this.view);
  }

  private render({ checkpoints, setups, selection, problems }: KlView): void {
    const shown = checkpoints.find((checkpoint) => keyOf(checkpoint) === state.checkpoint) ?? checkpoints.at(-1);
    this.controls.hidden = !shown;
    if (!shown) {
      const invitation = element('p', {}, 'No KL has been computed for this run yet.');
      return this.body.replaceChildren(
        ...notices(problems),
        invitation,
        button('Compute KL vs reference', () => send({ type: 'compute' })),
      );
    }
    this.checkpoint.update(
      checkpoints.map((each) => ({ value: keyOf(each), label: checkpointLabel(each, checkpoints) })),
      keyOf(shown),
    );
    this.measure.update(
      MEASURES.map((value) => ({ value, label: MEASURE_LABELS[value].name })),
      selection.measure,
    );
    this.per.update(
      AVERAGINGS.map((value) => ({ value, label: unitLabel(value) })),
      selection.per,
    );
    this.setup.update(
      setups.map(({ id, label }) => ({ value: id, label })),
      shown.setup,
    );
    this.setup.element.hidden = setups.length < 2;

    const several = checkpoints.length > 1;
    const { name, formula } = MEASURE_LABELS[selection.measure];
    const { origins } = shown.summary;
    const note = measureNote(selection.measure, selection.per, origins, shown);
    // Each checkpoint's own samples bring warnings of their own, which together would bury the page.
    const warned = origins.some(({ textSource }) => textSource === 'checkpoint') ? [shown] : checkpoints;
    const figure = (title: string, chart: IntervalChart): HTMLElement =>
      element('figure', {}, element('figcaption', {}, title), chart.element);
    this.body.replaceChildren(
      ...notices([
        ...problems,
        ...warned.flatMap(({ warnings }) => warnings),
        ...(state.logScale ? hiddenByLogScale(checkpoints) : []),
      ]),
      element('h2', {}, `${name} of ${shown.name}, vs ${shown.reference.name}, on ${DEVICE_LABELS[shown.device.name]}`),
      element('p', {}, 'Scored on: ', element('b', {}, textsLabel(origins))),
      element('p', { class: 'quiet' }, `${formula}, where ${SYMBOLS} ${note}`),
      element('div', { class: 'cards' }, ...cards(shown)),
      element(
        'div',
        { class: 'charts' },
        ...(several ? [figure('On-task vs off-task over training, with 95% intervals', this.trajectory)] : []),
        figure(`Each set at ${shown.name}, with 95% intervals`, this.sets),
      ),
      setsTable(shown),
      ...(several ? [checkpointsTable(checkpoints)] : []),
      ...highestSamples(shown),
      provenance(shown),
    );
    if (several) this.trajectory.draw(overCheckpoints(checkpoints, state.logScale));
    this.sets.draw(bySet(shown, state.logScale));
  }
}

function hiddenByLogScale(checkpoints: CheckpointView[]): string[] {
  const some = checkpoints.some(({ summary }) => summary.sets.some(({ mean }) => mean <= 0));
  return some ? ['A log scale cannot show means of zero or less. The tables have them.'] : [];
}
