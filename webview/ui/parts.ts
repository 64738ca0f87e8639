import { formatColumns } from '../../src/base/columnFormat';
import { formatNumber } from '../../src/base/format';
import type { Interval } from '../../src/base/statistics';
import { element, link, type Child } from '../dom';
import { remember, state } from '../state';

export function figure(title: string, chart: { element: HTMLElement }): HTMLElement {
  return element('figure', {}, element('figcaption', {}, title), chart.element);
}

export function titled(title: string, ...children: Child[]): HTMLElement {
  return element('section', {}, element('h2', {}, title), ...children);
}

export function columnHeader(...children: Child[]): HTMLElement {
  return element('th', { scope: 'col' }, ...children);
}

export function labelledRow(label: string, cells: HTMLElement[]): HTMLElement {
  return element('tr', {}, element('th', { scope: 'row' }, label), ...cells);
}

export function headAndBody(headers: HTMLElement[], rows: HTMLElement[]): HTMLElement[] {
  return [element('thead', {}, element('tr', {}, ...headers)), element('tbody', {}, ...rows)];
}

export function quiet(...children: Child[]): HTMLElement {
  return element('p', { class: 'quiet' }, ...children);
}

/** A cell may be a `td` of its own. */
export type Cell = Child | number | Interval;

/** The first `textColumns` columns hold text, and the rest numbers. Each column has one number format. */
export function plainTable(name: string, header: string[], rows: Cell[][], textColumns: number): HTMLElement {
  const cells = (tag: 'th' | 'td', row: Child[], values: Cell[] = []): HTMLElement[] =>
    row.map((cell, column) => {
      if (cell instanceof HTMLTableCellElement) return cell;
      const value = values[column];
      const title = typeof value === 'number' && { title: formatNumber(value) };
      return element(tag, { ...(column < textColumns && { class: 'text' }), ...title }, cell);
    });
  const body = formatColumns<Child>(rows).map((row, at) => element('tr', {}, ...cells('td', row, rows[at])));
  const whole = element('table', { 'aria-label': name }, ...headAndBody(cells('th', header), body));
  return element('div', { class: 'wide', tabindex: '0' }, whole);
}

export function table(
  name: string,
  caption: string,
  header: string[],
  rows: Cell[][],
  textColumns: number,
): HTMLElement {
  return titled(name, quiet(caption), plainTable(name, header, rows, textColumns));
}

const unfolded = new Set<string>();

/** Details that are one click away. They stay open when the page is drawn again. */
export function folded(title: string, ...children: Child[]): HTMLElement {
  const details = element('details', { class: 'folded' }, element('summary', {}, title), ...children);
  details.open = unfolded.has(title);
  details.addEventListener('toggle', () => (details.open ? unfolded.add(title) : unfolded.delete(title)));
  return details;
}

/** A link that shows and hides a row of less used controls. */
export function moreOptions(row: HTMLElement): HTMLElement {
  const show = (isShown: boolean): void => {
    row.hidden = !isShown;
    toggle.ariaExpanded = String(isShown);
  };
  const toggle = link('More options', () => {
    show(toggle.ariaExpanded === 'false');
    remember({ showsMoreOptions: !row.hidden });
  });
  show(state.showsMoreOptions);
  return toggle;
}

/** The line that says what a page shows, with its conditions beside it. */
export function headline(title: string, conditions: string): HTMLElement {
  return element(
    'div',
    { class: 'headline' },
    element('h2', {}, title),
    element('span', { class: 'quiet' }, conditions),
  );
}

export function largestSize(values: number[]): number {
  return values.reduce((most, value) => (Number.isFinite(value) ? Math.max(most, Math.abs(value)) : most), 0);
}

/** Shades by the square root of `value` ÷ `most`, so that small values still show. Negatives get another colour. */
export function shaded<T extends HTMLElement>(target: T, value: number, most: number): T {
  target.classList.add('heat');
  target.classList.toggle('negative', value < 0);
  target.style.setProperty('--heat', String(Math.min(1, Math.sqrt(Math.abs(value) / most)) || 0));
  return target;
}

/** One figure of a page's answer. A detail that starts with ⚠ is a warning, and `hover` explains the figure. */
export function card(title: string, kind: string, value: string, details: string[], hover = ''): HTMLElement {
  const lines = details
    .filter(Boolean)
    .map((detail) => element('div', { class: detail.startsWith('⚠') ? 'warned' : 'quiet' }, detail));
  return element(
    'div',
    { class: `card ${kind}`, role: 'group', 'aria-label': title, ...(hover && { title: hover }) },
    element('div', {}, title),
    element('div', { class: 'figure' }, value),
    ...lines,
  );
}

export function termList(rows: string[][]): HTMLElement {
  return element('dl', {}, ...rows.flatMap(([term, detail]) => [element('dt', {}, term), element('dd', {}, detail)]));
}
