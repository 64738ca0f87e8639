import type { LoggedCurves } from '../../src/metrics/loggedKeys';
import type { ShownResult } from '../../src/protocol/page';
import type { ResultKind } from '../../src/results/result';
import type { CheckpointView, ResultsView } from '../../src/results/view';
import { element, link, notices, Section, type Child } from '../dom';
import { asker } from '../requests';
import { chooseSetup } from '../setupChoice';
import { remember, send, state } from '../state';
import { button, select } from '../ui/controls';
import { moreOptions, quiet } from '../ui/parts';
import { failureNotices } from './failures';
import type { KlTabName } from './kl/klState';
import { checkpointChoices, keyOf, type CheckpointPlace } from './overTraining';
import { SetupBar } from './setupBar';

/** The curves beside the results follow a live run at this interval, rather than at every logged line. */
const LOGGED_EVERY_MS = 2000;

/** What a pane may ask of the page around it. */
export interface PageActions {
  /** Fetches the results again. */
  load(): void;
  /** Like `load`, but only if the results have been shown before. */
  reload(): void;
  /** Draws the results that are already loaded again. */
  draw(): void;
  readonly pick: (checkpoint: CheckpointPlace) => void;
}

/** The part of a results page that is particular to one kind of result. */
export interface ResultsPane<Checkpoint> {
  element: HTMLElement;
  /** The name of the tab, and the text and the button of a page without results. */
  labels: { tab: string; empty: string; action: string };
  /** The command that the button runs. */
  command: 'computeKl' | 'scorePairs';
  /** Set if the pane also shows analyses, which can change while the results stay the same. */
  showsAnalyses?: boolean;
  /** Brings one of the pane's own tabs to the front. */
  openPane?(pane: KlTabName): void;
  /** The pane's own controls, which are under "More options". */
  controls?(): HTMLElement[];
  /** By default, the page shows the warnings of the selected checkpoint. */
  warnings?(shown: Checkpoint, checkpoints: Checkpoint[]): string[];
  show(shown: Checkpoint, view: ResultsView<Checkpoint>): void;
  /** Returns what the pane can show even though there is no result. */
  showEmpty?(): Child;
  /** Updates the trainer's logged curves. It is called after `show`, and again as the run's logs grow. */
  showLogged(): void;
}

type CheckpointOf<Kind extends ResultKind> = Extract<CheckpointView, { kind: Kind }>;

/** One tab of a run's panel. It loads one kind of result, lets the user choose among them, and shows the notices. */
export class ResultsPage<Kind extends ResultKind> implements PageActions {
  readonly pane: ResultsPane<CheckpointOf<Kind>>;
  readonly element: HTMLElement;
  private view: ResultsView<CheckpointOf<Kind>> | undefined;
  private readonly setup: SetupBar;
  private readonly checkpoint = select('Checkpoint', (key) => this.showCheckpoint(key));
  private readonly paneControls = element('div', { class: 'controls' });
  private readonly toolbar = element('div', { hidden: '' });
  private readonly error = element('div');
  private readonly failures = new Section(element('div'));
  private readonly body = element('div');
  private readonly askResults = asker('results', this.error);
  private loggedTimer: number | undefined;

  constructor(
    readonly kind: Kind,
    Pane: new (page: PageActions) => ResultsPane<CheckpointOf<Kind>>,
  ) {
    this.pane = new Pane(this);
    this.pane.element.hidden = true;
    this.setup = new SetupBar(kind, kind === 'reward' ? (id) => this.load(id) : chooseSetup);
    const { choice, scoreMore, actions, stale } = this.setup;
    this.paneControls.append(...(this.pane.controls?.() ?? []));
    const more = element('div', { class: 'controls more-options' }, this.paneControls, actions.element);
    const main = [this.checkpoint.element, choice.element, scoreMore.element, moreOptions(more)];
    this.toolbar.append(element('div', { class: 'controls' }, ...main), more);
    const parts = [this.toolbar, stale.element, this.error, this.failures.element, this.body, this.pane.element];
    this.element = element('section', { class: 'kl' }, ...parts);
  }

  load(setup = state.setups[this.kind] ?? null): void {
    this.rememberSetup(setup);
    this.askResults([this.kind, { ...state.selection, setup }], (answer) => {
      const checkpoints = answer.checkpoints.filter((each): each is CheckpointOf<Kind> => each.kind === this.kind);
      const isSame = JSON.stringify(answer) === JSON.stringify(this.view);
      this.view = { ...answer, checkpoints };
      this.error.replaceChildren();
      // The page stays on this setup even if a job in the background saves a newer one.
      this.rememberSetup(answer.setup);
      // Drawing again would close whatever the user has opened to read.
      if (!isSame || this.pane.showsAnalyses) this.draw();
    });
  }

  readonly pick = (checkpoint: CheckpointPlace): void => this.showCheckpoint(keyOf(checkpoint));

  /** Nothing is drawn until the result has arrived, so that its checkpoint never shows under the setup before. */
  open({ setup, path, pane }: ShownResult & { pane?: KlTabName }): void {
    remember({ checkpoint: path || null });
    this.view = undefined;
    if (pane) this.pane.openPane?.(pane);
    this.load(setup);
  }

  reload(): void {
    if (this.view) this.load();
  }

  logsChanged(): void {
    this.loggedTimer ??= setTimeout(() => {
      this.loggedTimer = undefined;
      if (this.view?.checkpoints.length) this.pane.showLogged();
    }, LOGGED_EVERY_MS);
  }

  draw(): void {
    const { pane, view } = this;
    if (!view) return;
    const { checkpoints, failures, problems } = view;
    const shown =
      checkpoints.findLast((each) => [keyOf(each), each.path].includes(state.checkpoint ?? '')) ?? checkpoints.at(-1);
    this.setup.show(view);
    this.failures.show(failures, () => failureNotices(failures));
    this.toolbar.hidden = view.setup === null;
    this.checkpoint.element.hidden = pane.element.hidden = !shown;
    this.paneControls.hidden = !shown || !pane.controls;
    if (!shown) {
      const start = button(pane.labels.action, () => send({ type: 'command', name: pane.command, run: 0 }));
      const invitation = element(
        'p',
        {},
        view.setup === null
          ? pane.labels.empty
          : 'None of the run’s current checkpoints has been scored with this setup.',
      );
      return this.body.replaceChildren(...notices(problems), invitation, start, pane.showEmpty?.() ?? '');
    }
    this.checkpoint.update(checkpointChoices(checkpoints, checkpoints), keyOf(shown));
    this.body.replaceChildren(...notices([...problems, ...(pane.warnings?.(shown, checkpoints) ?? shown.warnings)]));
    pane.show(shown, view);
    pane.showLogged();
  }

  private showCheckpoint(checkpoint: string): void {
    remember({ checkpoint });
    this.draw();
  }

  private rememberSetup(setup: string | null): void {
    remember({ setups: { ...state.setups, [this.kind]: setup } });
  }
}

export function watchLink(): HTMLElement {
  return quiet(link('Score new checkpoints as they appear', () => send({ type: 'command', name: 'watchRun', run: 0 })));
}

/** Fetches the logged curves that belong beside one kind of result, and reports when they have changed. */
export class LoggedCurvesLoader {
  curves: LoggedCurves = [];
  private readonly ask = asker('loggedCurves', element('div'));

  constructor(private readonly kind: ResultKind) {}

  load(onChange: () => void): void {
    this.ask([this.kind], (curves) => {
      if (JSON.stringify(curves) === JSON.stringify(this.curves)) return;
      this.curves = curves;
      onChange();
    });
  }
}
