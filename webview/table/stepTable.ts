import { valueAt, type MetricRow, type MetricTable } from '../../src/metrics/table';
import { formatNumber } from '../../src/protocol/labels';
import { element } from '../dom';

const ROW_HEIGHT = 24;
const SPARE_ROWS = 20;

/** Draws only the rows near the viewport, so a run of any length scrolls alike. */
export class StepTable {
  private table: MetricTable = { columns: [], rows: [] };
  private readonly head = element('thead');
  private readonly body = element('tbody');
  private readonly grid = element('table', { 'aria-label': 'Metrics by step' }, this.head, this.body);
  readonly element = element('div', { class: 'steps', tabindex: '0' }, this.grid);

  constructor() {
    this.element.addEventListener('scroll', () => this.drawRows());
    new ResizeObserver(() => this.drawRows()).observe(this.element);
  }

  show(table: MetricTable): void {
    this.table = table;
    const starts = table.columns.flatMap(({ group }, index) =>
      group === table.columns[index - 1]?.group ? [] : [index],
    );
    const groups = starts.map((start, index) =>
      element(
        'th',
        { colspan: String((starts[index + 1] ?? table.columns.length) - start), class: 'group' },
        table.columns[start].group,
      ),
    );
    const keys = table.columns.map(({ key }) => element('th', { scope: 'col' }, key));
    this.head.replaceChildren(
      element('tr', {}, element('td', { class: 'step' }), ...groups),
      element('tr', {}, element('th', { class: 'step', scope: 'col' }, 'step'), ...keys),
    );
    this.grid.ariaRowCount = String(table.rows.length + 2);
    this.drawRows();
  }

  private drawRows(): void {
    const { rows } = this.table;
    const first = Math.max(0, Math.min(rows.length, Math.floor(this.element.scrollTop / ROW_HEIGHT)) - SPARE_ROWS);
    const end = Math.min(rows.length, first + Math.ceil(this.element.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS);
    const gap = (count: number): HTMLElement => {
      const spacer = element('tr', { 'aria-hidden': 'true' });
      spacer.style.height = `${count * ROW_HEIGHT}px`;
      return spacer;
    };
    this.body.replaceChildren(
      gap(first),
      ...rows.slice(first, end).map((row, index) => this.drawRow(row, first + index)),
      gap(rows.length - end),
    );
  }

  private drawRow(row: MetricRow, index: number): HTMLElement {
    const cells = this.table.columns.map(({ key }) => {
      const value = valueAt(row, key);
      if (value === undefined) return element('td');
      return element(
        'td',
        { title: String(value), ...(Number.isFinite(value) ? {} : { class: 'non-finite' }) },
        formatNumber(value),
      );
    });
    const drawn = element(
      'tr',
      { 'aria-rowindex': String(index + 3) },
      element('th', { class: 'step', scope: 'row' }, String(row.step)),
      ...cells,
    );
    drawn.style.height = `${ROW_HEIGHT}px`;
    return drawn;
  }
}
