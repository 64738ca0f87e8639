import { countOf } from '../../src/base/format';
import { STATUS_MEANINGS } from '../../src/metrics/runStatus';
import { CurveChart } from '../charts/curveChart';
import { element, link, Section, setText } from '../dom';
import { setupSelect } from '../setupChoice';
import { send, state } from '../state';
import { checkbox, select, textField } from '../ui/controls';
import { Grid } from './grid';
import { TableModel, type TableSource } from './model';
import { drawSources } from './sourceList';
import { drawHiddenColumns, drawNotices, summaryLine } from './tableStatus';

export class MetricsPage {
  readonly model: TableModel;
  private readonly grid: Grid;
  private readonly chart = new CurveChart();
  private readonly badge = element('span', { role: 'status' });
  private readonly summary = element('span', { class: 'quiet' });
  private readonly branch = select('Branch', (value) =>
    this.model.change({
      branch: value === 'latest' ? null : Number(value),
      firstRow: 0,
      following: value === 'latest' && this.model.isInStepOrder,
    }),
  );
  private readonly setup = setupSelect();
  private readonly hiddenList = new Section(
    element('div', { class: 'hidden-columns', role: 'region', 'aria-label': 'Hidden columns', hidden: '' }),
  );
  private readonly hiddenToggle = link(
    '',
    () => (this.hiddenToggle.ariaExpanded = String(!this.hiddenList.element.toggleAttribute('hidden'))),
  );
  private readonly sourceList = new Section(
    element('div', { class: 'sources', role: 'region', 'aria-label': 'Sources', hidden: '' }),
  );
  private readonly sourcesToggle = link(
    'Sources',
    () => (this.sourcesToggle.ariaExpanded = String(!this.sourceList.element.toggleAttribute('hidden'))),
  );
  private readonly openWhole = link('', () => send({ type: 'openWholeRun' }));
  private readonly follow = link('Follow the latest row', () =>
    this.model.change({ following: true, sort: { key: null, descending: false } }),
  );
  private readonly openLine = link('Open row in log', () => this.grid.openActiveRow());
  private readonly notices = new Section(element('div', { class: 'notices' }));
  private readonly columnTools = new Section(element('div', { class: 'column-tools' }));
  private readonly content: HTMLElement;
  readonly element: HTMLElement;

  constructor(source: TableSource) {
    this.model = new TableModel(source, () => this.draw());
    this.grid = new Grid(this.model);
    const isComparison = source.colourOf !== undefined;
    this.badge.hidden = isComparison;
    this.content = element(
      'div',
      { class: 'metrics' },
      element(
        'div',
        { class: 'controls' },
        textField('Filter columns', 'reward, kl', state.table.columnFilter, (columnFilter) =>
          this.model.change({ columnFilter, firstColumn: 0 }),
        ),
        textField(
          'Filter rows',
          isComparison ? 'step > 100, nan' : 'reward > 0.5, nan',
          state.table.rowFilter,
          (rowFilter) => this.model.change({ rowFilter }),
        ),
        this.branch.element,
        this.setup.element,
        ...(isComparison
          ? []
          : [checkbox('Chart', state.table.showChart, (showChart) => this.model.change({ showChart }))]),
        this.hiddenToggle,
        ...(source.export ? [link('Export…', source.export)] : []),
      ),
      this.hiddenList.element,
      this.columnTools.element,
      this.chart.element,
      this.grid.element,
      element(
        'div',
        { class: 'controls footer' },
        element('span', { class: 'quiet' }, '◆ checkpoint  ★ best  ~ inferred step'),
        this.openLine,
        this.follow,
      ),
    );
    this.element = element(
      'section',
      { class: 'metrics' },
      element('div', { class: 'controls' }, this.badge, this.summary, this.sourcesToggle, this.openWhole),
      this.sourceList.element,
      this.notices.element,
      this.content,
    );
    this.content.hidden = this.sourcesToggle.hidden = this.openWhole.hidden = true;
    this.sourcesToggle.ariaExpanded = 'false';
    this.summary.textContent = 'Reading the logs…';
  }

  private draw(): void {
    const { model } = this;
    const { overview, window, layout } = model;
    if (!overview) return;
    const { branch, showChart, following, rowFilter } = state.table;
    setText(this.badge, overview.state.kind);
    this.badge.title = STATUS_MEANINGS[overview.state.kind];
    this.badge.className = `badge ${overview.state.kind}`;
    this.summary.textContent = summaryLine(overview, rowFilter && branch === null ? window?.total : undefined);
    this.summary.title = overview.sources.join('\n');
    this.sourcesToggle.hidden = !overview.run;
    this.openWhole.hidden = !overview.run?.partOf;
    setText(this.openWhole, `Open the whole run, ${overview.run?.partOf?.name}`);
    drawSources(this.sourceList, overview);
    drawNotices(this.notices, model);
    this.content.hidden = overview.columns.length === 0;

    const branches = overview.abandoned.map((label, index) => ({ value: String(index), label: `abandoned: ${label}` }));
    this.branch.update([{ value: 'latest', label: 'latest' }, ...branches], String(branch ?? 'latest'));
    this.branch.element.hidden = branches.length === 0;
    this.setup.update(overview.kl?.setups ?? [], overview.kl?.shown ?? null);
    setText(
      this.hiddenToggle,
      layout.hidden.length > 0 ? countOf(layout.hidden.length, 'hidden column') : 'Hidden columns',
    );
    drawHiddenColumns(this.hiddenList, model);
    this.drawColumnTools();
    this.chart.element.hidden = !showChart || !model.selected || model.selected.compared !== undefined;
    // The chart is marked stale until its curve arrives, so that one column's curve never shows under another's name.
    this.chart.element.classList.toggle('stale', window?.curve?.key !== model.selected?.key);
    if (window?.curve) this.chart.draw(window.curve);
    this.grid.draw();
    this.follow.hidden = following;
    this.openLine.hidden = this.grid.activeStep === undefined;
  }

  private drawColumnTools(): void {
    const { model } = this;
    const { selected } = model;
    this.columnTools.show(selected ?? null, () => {
      if (!selected) return ['No column matches the filter.'];
      const { key, pinned } = selected;
      const description = selected.description ?? '';
      return [
        element('strong', {}, key),
        link(pinned ? 'Unpin' : 'Pin', () => model.setPinned(key, !pinned), 'P'),
        link('Hide', () => model.setHidden([key], true), 'H'),
        link('Move left', () => model.move(key, -1), 'Shift+←'),
        link('Move right', () => model.move(key, 1), 'Shift+→'),
        element('span', { class: 'quiet', title: description }, description),
      ];
    });
  }
}
