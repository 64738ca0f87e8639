import { columnFormat } from '../../src/base/columnFormat';
import { perOwner } from '../../src/base/remember';
import type { ShownColumn } from '../../src/metrics/table/columnLayout';
import type { Sort, TableWindow, WindowRow } from '../../src/metrics/table/view';
import { swatch } from '../charts/palette';
import { element, type Child } from '../dom';

/** Lets a long key wrap after its separators. */
function breakable(key: string): Child[] {
  return key.split(/(?<=[/_])/).flatMap((part) => [part, element('wbr')]);
}

function sortable(cell: HTMLElement, key: string | null, sort: Sort): HTMLElement {
  if (sort.key === key) cell.ariaSort = sort.descending ? 'descending' : 'ascending';
  return cell;
}

/** `columns` are those on screen, each with its index among all shown columns. The step column has index −1. */
export function headerRows(
  columns: (ShownColumn & { place: number })[],
  sort: Sort,
  colourOf: (run: number) => number = (run) => run,
): HTMLElement[] {
  const groupOf = ({ pinned, group, compared }: ShownColumn): string =>
    pinned ? 'pinned' : (compared?.title ?? group);
  const starts = [...columns.keys()].filter(
    (index) => index === 0 || groupOf(columns[index]) !== groupOf(columns[index - 1]),
  );
  const groups = starts.map((start, index) => {
    const [title, colspan] = [groupOf(columns[start]), String((starts[index + 1] ?? columns.length) - start)];
    return element('td', { class: 'group', colspan, title }, title);
  });
  const label = ({ key, compared }: ShownColumn): Child[] =>
    compared
      ? [
          element('span', { class: 'line quiet' }, compared.key),
          element('span', {}, swatch(colourOf(compared.run)), compared.runName),
        ]
      : breakable(key);
  const header = (place: number, title: string, ...content: Child[]): HTMLElement =>
    element(
      'th',
      { scope: 'col', title, 'aria-colindex': String(place + 2), 'data-row': '-1', 'data-column': String(place) },
      element('div', {}, ...content),
    );
  const keys = columns.map((column) =>
    sortable(
      header(column.place, [column.key, column.description].filter(Boolean).join('\n'), ...label(column)),
      column.key,
      sort,
    ),
  );
  return [
    element('tr', { class: 'groups', 'aria-hidden': 'true' }, element('td', { class: 'step' }), ...groups),
    element('tr', { 'aria-rowindex': '1' }, sortable(header(-1, 'step', 'step'), null, sort), ...keys),
  ];
}

function stepCell({ step, inferred, hasLine }: WindowRow, isCheckpoint: boolean): HTMLElement {
  const notes = [
    ...(inferred ? ['The log does not state this step; it is inferred.'] : []),
    ...(isCheckpoint ? ['A checkpoint was saved at this step.'] : []),
    ...(hasLine ? ['Double-click or press Enter to open its line in the log.'] : []),
  ];
  return element(
    'th',
    { scope: 'row', title: notes.join('\n'), class: isCheckpoint ? 'checkpoint' : '' },
    `${inferred ? '~' : ''}${step}`,
  );
}

/** A column's format suits the rows that have been fetched, so one tiny value far away does not give all an exponent. */
const formatsOf = perOwner(({ keys, rows }: TableWindow) =>
  keys.map((_, index) =>
    columnFormat(
      rows.flatMap(({ values }) => values[index] ?? []),
      4,
    ),
  ),
);

function valueCell(row: WindowRow, key: string, window: TableWindow): HTMLElement {
  const index = window.keys.indexOf(key);
  if (index < 0) return element('td', { class: 'quiet' }, '…');
  const value = row.values[index];
  if (value === null) return element('td');
  const best = window.bestSteps[index] === row.step;
  const kind = !Number.isFinite(value) ? 'non-finite' : best ? 'best' : '';
  return element(
    'td',
    { class: kind, title: `${value}${best ? ' (the best so far)' : ''}` },
    formatsOf(window)[index](value),
  );
}

export function bodyRow(
  index: number,
  window: TableWindow,
  columns: { key: string; place: number }[],
  checkpointSteps: number[],
): HTMLElement {
  const row = window.rows[index - window.first] as WindowRow | undefined;
  const cells = row
    ? [stepCell(row, checkpointSteps.includes(row.step)), ...columns.map(({ key }) => valueCell(row, key, window))]
    : [element('th', { class: 'quiet' }, '…'), ...columns.map(() => element('td'))];
  cells.forEach((cell, at) =>
    Object.assign(cell.dataset, { row: index, column: at === 0 ? -1 : columns[at - 1].place }),
  );
  return element('tr', { 'aria-rowindex': String(index + 2) }, ...cells);
}
