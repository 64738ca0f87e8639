import { withoutFlags } from '../../../src/base/errors';
import { countOf } from '../../../src/base/format';
import { ALERT_TITLES } from '../../../src/metrics/alerts/alert';
import { byRuns } from '../../../src/metrics/compare/report';
import type { ComparisonView } from '../../../src/metrics/compare/view';
import { swatch } from '../../charts/palette';
import { element, link, notices, Section, setText } from '../../dom';
import { rememberCharts, state } from '../../state';
import { ChartGrid } from './chartGrid';
import type { CompareModel } from '../model';
import { SummaryTable } from '../summary/summaryTable';

export class ChartsPage {
  readonly grid: ChartGrid;
  private readonly summary: SummaryTable;
  private readonly notices = new Section(element('div', { class: 'notices' }));
  private readonly alerts = new Section(element('div', { class: 'alerts', role: 'region', 'aria-label': 'Alerts' }));
  private readonly notes = new Section(element('div', { class: 'remarks', role: 'region', 'aria-label': 'Notes' }));
  private readonly caption = element('span', { class: 'quiet caption' });
  private readonly fold = link('Summary and alerts', () => {
    rememberCharts({ showSummary: !state.charts.showSummary });
    this.model.notify();
  });
  private showsNotes = false;
  private readonly notesLink = link('', () => {
    this.showsNotes = !this.showsNotes;
    this.model.notify();
  });
  readonly element: HTMLElement;

  constructor(private readonly model: CompareModel) {
    this.grid = new ChartGrid(model);
    this.summary = new SummaryTable(model);
    this.fold.classList.add('fold');
    const heading = element(
      'div',
      { class: 'lead-heading' },
      this.fold,
      this.caption,
      this.notesLink,
      this.summary.columnsLink,
    );
    const parts = [this.notices.element, heading, this.notes.element, this.summary.element, this.alerts.element];
    const lead = element('div', { class: 'lead' }, ...parts);
    this.element = element('section', { class: 'scrolls charts-page' }, lead, this.grid.element);
  }

  update(view: ComparisonView): void {
    const { runs, baseline } = view;
    const names = runs.map(({ name }) => name);
    const problems = byRuns(
      names,
      runs.map(({ problem }) => (problem ? [problem] : [])),
    );
    this.notices.show(problems, () => notices(problems));
    const isOpen = state.charts.showSummary;
    this.fold.ariaExpanded = String(isOpen);
    this.summary.element.hidden = this.alerts.element.hidden = !isOpen;
    const isReading = runs.some(({ status }) => status === 'reading');
    const alerts = runs.flatMap((run) => run.alerts).length;
    const caption = [
      isReading ? 'Reading the logs…' : alerts > 0 ? `${countOf(alerts, 'alert')}.` : 'No alerts.',
      runs.length > 1 && isOpen && `Differences are from ${runs[baseline].label}.`,
    ];
    setText(this.caption, caption.filter(Boolean).join(' '));
    this.drawNotes([
      ...byRuns(
        names,
        runs.map(({ warnings }) => warnings.map(withoutFlags)),
      ),
      ...view.notes,
    ]);
    this.summary.update(view);
    this.drawAlerts(view);
    this.grid.update();
  }

  private drawNotes(notes: string[]): void {
    setText(this.notesLink, countOf(notes.length, 'note'));
    this.notesLink.title = notes.join('\n');
    this.notesLink.hidden = notes.length === 0;
    this.notesLink.ariaExpanded = String(this.showsNotes);
    this.notes.element.hidden = !this.showsNotes || notes.length === 0;
    this.notes.show(notes, () => notices(notes));
  }

  private drawAlerts({ runs }: ComparisonView): void {
    const alerts = runs.flatMap(({ label, alerts: own }, run) =>
      own.map((alert) => ({ ...alert, name: runs.length > 1 ? label : '', slot: this.model.lineColourOf(run) })),
    );
    this.alerts.show(alerts, () =>
      alerts.map(({ kind, step, evidence, metric, name, slot }) =>
        element(
          'div',
          { class: runs.length > 1 ? 'alert one-line' : 'alert', title: evidence },
          link(`${ALERT_TITLES[kind]} at step ${step}`, () => this.grid.reveal(metric, step)),
          ...(name ? [element('span', { class: 'whose' }, swatch(slot), name)] : []),
          element('span', { class: 'quiet' }, evidence),
        ),
      ),
    );
  }
}
