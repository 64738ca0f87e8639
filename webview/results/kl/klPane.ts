import { MEANS, type Averaging } from '../../../src/results/kl/averaging';
import {
  deviceLabel,
  MEASURE_LABELS,
  measureName,
  estimateNote,
  textsLabel,
  unitLabel,
} from '../../../src/results/kl/labels';
import { MEASURES, type Measure } from '../../../src/results/kl/result';
import type { KlCheckpoint, ResultsView } from '../../../src/results/view';
import { element } from '../../dom';
import { KL_TABS, type KlTabName } from './klState';
import { remember, state, type ViewState } from '../../state';
import { checkbox, choicesOf, select } from '../../ui/controls';
import { headline, quiet } from '../../ui/parts';
import { tabs } from '../../ui/tabs';
import type { PageActions, ResultsPane } from '../resultsPage';
import { ChangesTab } from './changesTab';
import { DistributionTab } from './distributionTab';
import type { KlTab } from './klTab';
import { LayersTab } from './layersTab';
import { OverviewTab } from './overviewTab';
import { TokensTab } from './tokensTab';
import { WeightsMap } from './weightsMap';
import './kl.css';

/** KL of a language model: the choice of measure and unit, and tabs of details. */
export class KlPane implements ResultsPane<KlCheckpoint> {
  readonly element: HTMLElement;
  readonly labels = {
    tab: 'KL vs reference',
    empty: 'No KL has been computed for this run yet.',
    action: 'Compute KL vs reference',
  };
  readonly command = 'computeKl';
  readonly showsAnalyses = true;
  private readonly measure = select<Measure>('Measure', (measure) => this.choose({ measure }));
  private readonly per = select<Averaging>('Unit', (per) => this.choose({ per }));
  private readonly heading = element('div');
  private readonly overview = new OverviewTab((checkpoint) => this.page.pick(checkpoint));
  private readonly weights = new WeightsMap();
  private readonly tabs: Record<KlTabName, KlTab> = {
    Overview: this.overview,
    'What changed': new ChangesTab(),
    Distribution: new DistributionTab(),
    Tokens: new TokensTab(),
    Layers: new LayersTab(this.weights),
  };

  private readonly bar: ReturnType<typeof tabs<KlTabName>>;

  constructor(private readonly page: PageActions) {
    const pages = KL_TABS.map((id) => ({ id, label: id, page: this.tabs[id] }));
    this.bar = tabs(pages, (pane) => {
      this.change({ pane });
      // The trainer may have deleted a checkpoint since the results were loaded.
      this.page.reload();
    });
    this.bar.show(state.pane);
    this.element = element('div', {}, this.heading, this.bar.list, ...pages.map(({ page }) => page.element));
  }

  openPane(pane: KlTabName): void {
    this.bar.show(pane);
  }

  controls(): HTMLElement[] {
    const logScale = checkbox('Log scale', state.logScale, (logScale) => this.change({ logScale }));
    return [this.measure.element, this.per.element, logScale];
  }

  warnings(shown: KlCheckpoint, checkpoints: KlCheckpoint[]): string[] {
    // Checkpoints that are scored on their own samples each have their own warnings, which would bury the page.
    const warned = shown.summary.origins.some(({ textSource }) => textSource === 'checkpoint') ? [shown] : checkpoints;
    const hidesMeans = state.logScale && checkpoints.some(({ summary }) => summary.sets.some(({ mean }) => mean <= 0));
    return [
      ...warned.flatMap(({ warnings }) => warnings),
      ...(hidesMeans
        ? ['Means that are zero or negative cannot be drawn on a log scale. They are still in the tables.']
        : []),
    ];
  }

  show(shown: KlCheckpoint, view: ResultsView<KlCheckpoint>): void {
    const { measure, per, origins } = shown.summary;
    this.measure.update(
      MEASURES.map((value) => ({ value, label: MEASURE_LABELS[value].name })),
      measure,
    );
    this.per.update(choicesOf(MEANS, unitLabel), per);
    const { precision = 'float32' } = shown.device;
    const fastMode = precision === 'float32' ? '' : `, on ${deviceLabel(shown.device)}`;
    this.heading.replaceChildren(
      headline(
        `${measureName(measure)} of ${shown.name} vs ${shown.reference.name}`,
        `in ${unitLabel(per)}, scored on the ${textsLabel(origins)}${fastMode}`,
      ),
      // These two look like KL, but estimate it only on some text.
      ...(measure === 'k1' || measure === 'k3' ? [quiet(estimateNote(per, origins, shown))] : []),
    );
    this.tabs[state.pane].show(shown, view);
  }

  showEmpty(): HTMLElement {
    this.weights.show(null, null);
    return this.weights.element;
  }

  showLogged(): void {
    if (state.pane === 'Overview') this.overview.trajectory.showLogged();
  }

  private choose(change: Partial<ViewState['selection']>): void {
    remember({ selection: { ...state.selection, ...change } });
    this.page.load();
  }

  private change(change: Partial<ViewState>): void {
    remember(change);
    this.page.draw();
  }
}
