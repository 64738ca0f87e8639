import { mostOf } from '../../src/base/lists';
import {
  FIXED_COLUMNS,
  SETTING_PREFIX,
  settingColumns,
  textsOf,
  type OverviewColumn,
} from '../../src/metrics/overview/columns';
import type { OverviewQuery, OverviewRow, RunsOverview } from '../../src/metrics/overview/view';
import { element, link, Section, setText } from '../dom';
import { remember, state } from '../state';
import { placeChildren } from '../ui/placeChildren';
import { cellContent, describeColumn, hoverText } from './cells';

/** In pixels, as in overview.css. */
const ROW_HEIGHT = 26;
const SPARE_ROWS = 10;
/** In widths of a digit. Longer text is cut, and shown whole under the pointer. */
const WIDEST = { name: 40, other: 26, title: 18 };
const TICK_WIDTH = 4;
const PADDING = 2.5;
const ALWAYS_SHOWN = ['name', 'tags', 'note'];

interface ShownColumn extends OverviewColumn {
  texts: string[];
  width: number;
}

interface DrawnRow {
  element: HTMLElement;
  tick: HTMLInputElement;
  cells: Section[];
}

interface Handlers {
  tick(paths: string[], isTicked: boolean): void;
  sort(by: Pick<OverviewQuery, 'sortBy' | 'descending'>): void;
}

/** A header may take two lines. It is bold, and a sorted one has an arrow. */
function titleWidth(title: string, isSorted: boolean): number {
  const breaks = Array.from(title.matchAll(/ /g), ({ index }) => Math.max(index, title.length - index - 1));
  return Math.min(WIDEST.title, (isSorted ? 3 : 1) + Math.min(title.length, ...breaks));
}

/** Columns that no run has a value for are left out, and so is a group that all the runs share. */
function columnsOf({ rows, settings }: RunsOverview): ShownColumn[] {
  const hasGroups = rows.some(({ group }) => group !== rows[0].group);
  // The settings come before the note, which is the widest.
  return FIXED_COLUMNS.toSpliced(-1, 0, ...settingColumns(settings)).flatMap((column) => {
    const { id, title } = column;
    const texts = id === 'name' ? rows.map(({ label }) => label) : textsOf(column, rows);
    if (id === 'group' ? !hasGroups : !ALWAYS_SHOWN.includes(id) && !texts.some(Boolean)) return [];
    const chips = id === 'tags' ? 1 + mostOf(rows, ({ tags }) => tags.length) : 0;
    const needed = Math.min(mostOf(texts, ({ length }) => length) + chips, id === 'name' ? WIDEST.name : WIDEST.other);
    return {
      ...column,
      texts,
      width: Math.max(needed, titleWidth(title, id === state.overview.query.sortBy)) + PADDING,
    };
  });
}

const widthOf = (columns: ShownColumn[]): number => columns.reduce((total, { width }) => total + width, TICK_WIDTH);

/** Drops the least useful columns until the table fits `room`. The column that sorts the rows always stays. */
function fitted(columns: ShownColumn[], room: number): ShownColumn[] {
  const withIds = (...ids: string[]): ShownColumn[] => ids.flatMap((id) => columns.filter((each) => each.id === id));
  const settings = columns.filter(({ id }) => id.startsWith(SETTING_PREFIX));
  const empty = columns.filter(({ texts }) => !texts.some(Boolean));
  const expendable = [
    ...empty.toReversed(),
    ...withIds('updated'),
    ...settings.toSorted((first, second) => second.width - first.width),
    ...withIds('note', 'tags', 'kl-step', 'alerts', 'eval', 'state', 'off-task', 'on-task'),
  ];
  return expendable.reduce(
    (shown, column) =>
      widthOf(shown) > room && column.id !== state.overview.query.sortBy
        ? shown.filter((each) => each !== column)
        : shown,
    columns,
  );
}

/** Draws only the rows on screen, and changes only the cells that changed, so that a live update loses no click. */
export class RunsTable {
  private readonly head = new Section(element('tr'));
  private readonly body = element('tbody');
  private readonly table = element(
    'table',
    { 'aria-label': 'Runs' },
    element('thead', {}, this.head.element),
    this.body,
  );
  /** One `ch` wide, which is the unit of the columns' widths. */
  private readonly digit = element('div', { class: 'digit' });
  readonly element = element('div', { class: 'runs', tabindex: '0' }, this.table, this.digit);
  readonly columnsToggle = link('', () => {
    remember({ overview: { ...state.overview, showsAllColumns: !state.overview.showsAllColumns } });
    this.redraw();
  });
  private overview: RunsOverview | undefined;
  private readonly tickAll = element('input', { type: 'checkbox', 'aria-label': 'Select all the runs shown' });
  private readonly spacers = [0, 1].map(() => element('tr', { 'aria-hidden': 'true' }));
  private rows: OverviewRow[] = [];
  private columns: ShownColumn[] = [];
  private drawn = new Map<string, DrawnRow>();
  private lastTicked: string | undefined;

  constructor(private readonly handlers: Handlers) {
    this.element.addEventListener('scroll', () => this.drawRows());
    new ResizeObserver(() => this.redraw()).observe(this.element);
    this.tickAll.addEventListener('change', () => handlers.tick(this.paths, this.tickAll.checked));
  }

  private get paths(): string[] {
    return this.rows.map(({ path }) => path);
  }

  show(overview: RunsOverview): void {
    this.overview = overview;
    const all = columnsOf(overview);
    const fitting = fitted(all, this.element.clientWidth / this.digit.getBoundingClientRect().width);
    const columns = state.overview.showsAllColumns ? all : fitting;
    this.columnsToggle.hidden = fitting.length === all.length;
    setText(this.columnsToggle, state.overview.showsAllColumns ? 'Fewer columns' : 'All columns');
    if (columns.map(({ id }) => id).join() !== this.columns.map(({ id }) => id).join()) this.drawn.clear();
    [this.rows, this.columns] = [overview.rows, columns];
    const { sortBy, descending } = state.overview.query;
    const headers = columns.map((column) => [column.id, column.title, column.width, describeColumn(column, overview)]);
    this.head.show([headers, sortBy, descending], () => [
      element('th', { scope: 'col' }, this.tickAll),
      ...columns.map((column) => this.header(column, overview)),
    ]);
    this.table.style.width = `${widthOf(columns)}ch`;
    this.table.ariaRowCount = String(this.rows.length + 1);
    this.drawRows();
  }

  private redraw(): void {
    if (this.overview) this.show(this.overview);
  }

  drawRows(): void {
    const { scrollTop, clientHeight } = this.element;
    const count = Math.ceil(clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
    const first = Math.max(0, Math.min(Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS, this.rows.length - count));
    const shown = this.rows.slice(first, first + count);
    const ticked = new Set(state.overview.ticked);
    this.drawn = new Map(
      shown.map((row, offset) => [row.path, this.drawRow(row, first + offset, ticked.has(row.path))]),
    );
    const [above, below] = this.spacers;
    above.style.height = `${first * ROW_HEIGHT}px`;
    below.style.height = `${(this.rows.length - first - shown.length) * ROW_HEIGHT}px`;
    placeChildren(this.body, [above, ...Array.from(this.drawn.values(), (row) => row.element), below]);

    const tickedHere = this.rows.filter(({ path }) => ticked.has(path)).length;
    this.tickAll.checked = tickedHere > 0 && tickedHere === this.rows.length;
    this.tickAll.indeterminate = tickedHere > 0 && tickedHere < this.rows.length;
  }

  private header(column: ShownColumn, overview: RunsOverview): HTMLElement {
    const { sortBy, descending } = state.overview.query;
    const isSorted = sortBy === column.id;
    const sort = (): void =>
      this.handlers.sort({ sortBy: column.id, descending: isSorted ? !descending : column.kind !== 'text' });
    const title = describeColumn(column, overview);
    const cell = element('th', { scope: 'col', class: column.kind, title }, link(column.title, sort));
    if (isSorted) cell.ariaSort = descending ? 'descending' : 'ascending';
    cell.style.width = `${column.width}ch`;
    return cell;
  }

  private drawRow(row: OverviewRow, index: number, isTicked: boolean): DrawnRow {
    const drawn = this.drawn.get(row.path) ?? this.newRow(row.path);
    drawn.element.ariaRowIndex = String(index + 2);
    drawn.element.classList.toggle('ticked', isTicked);
    drawn.tick.checked = isTicked;
    drawn.tick.ariaLabel = `Select ${row.name}`;
    this.columns.forEach((column, at) => {
      const [text, title] = [column.texts[index], hoverText(column, row)];
      drawn.cells[at].element.title = title;
      drawn.cells[at].show([text, title], () => cellContent(column, row, text));
    });
    return drawn;
  }

  private newRow(path: string): DrawnRow {
    const tick = element('input', { type: 'checkbox' });
    tick.addEventListener('click', ({ shiftKey }) => {
      const { paths } = this;
      const [here, last] = [paths.indexOf(path), shiftKey ? paths.indexOf(this.lastTicked ?? '') : -1];
      this.lastTicked = path;
      this.handlers.tick(last < 0 ? [path] : paths.slice(Math.min(here, last), Math.max(here, last) + 1), tick.checked);
    });
    const cells = this.columns.map(
      ({ id, kind }) =>
        new Section(id === 'name' ? element('th', { scope: 'row', class: kind }) : element('td', { class: kind })),
    );
    return { tick, cells, element: element('tr', {}, element('td', {}, tick), ...cells.map((cell) => cell.element)) };
  }
}
