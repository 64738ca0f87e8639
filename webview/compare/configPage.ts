import { countOf } from '../../src/base/format';
import type { ConfigRow } from '../../src/metrics/compare/configDiff';
import { MOST_RUNS_ACROSS, sharedSource } from '../../src/metrics/compare/configText';
import type { ComparisonView } from '../../src/metrics/compare/view';
import { swatch } from '../charts/palette';
import { element, link, Section, setText, type Child } from '../dom';
import { textField } from '../ui/controls';
import { columnHeader, headAndBody, quiet, termList, titled } from '../ui/parts';
import type { CompareModel } from './model';

const MOST_CELLS = 10_000;
const MOST_COLUMNS = 30;
/** A part that can be folded starts open if it has no more rows than this. */
const FEW_ROWS = 5;

interface Part {
  title: string;
  rows: ConfigRow[];
  canFold?: boolean;
}

function headline({ runs, config }: ComparisonView): string {
  const known = runs.filter(({ configFiles }) => configFiles.length > 0).length;
  const count = (...kinds: ConfigRow['kind'][]): number =>
    config.rows.filter(({ kind }) => kinds.includes(kind)).length;
  if (known === 0)
    return 'No settings were found. RunLens looks for Hydra and W&B YAML, args.json, training_args.bin and arguments printed in the log.';
  if (runs.length === 1) return `${countOf(config.rows.length - count('repeated'), 'setting')}.`;
  if (known === 1) return 'Only one run has settings on disk, so there is nothing to compare.';
  const [differing, partial] = [count('main', 'conflicting', 'incidental'), count('partial')];
  const verdict = `${countOf(differing, 'setting')} ${differing === 1 ? 'differs' : 'differ'}, and ${config.same} ${config.same === 1 ? 'is' : 'are'} the same.`;
  return partial > 0 ? `${verdict} Only some of the runs have ${partial} more.` : verdict;
}

/** A long key may break after a dot. */
function keyLine(source: string): HTMLElement {
  return element('div', { class: 'quiet key' }, ...source.split(/(?<=\.)/).flatMap((part) => [part, element('wbr')]));
}

/** A setting's title, above the key that all runs have for it. */
function titleOf(row: ConfigRow): Child[] {
  const source = sharedSource(row);
  return [row.label, ...(source === undefined ? [] : [keyLine(source)])];
}

function valueCell(row: ConfigRow, run: number, baseline: number, showsKey: boolean): HTMLElement {
  const [value, source] = [row.values[run], row.sources?.[run]];
  if (value === null) return element('td', { class: 'quiet', title: "This run's files do not state it." }, '–');
  const isChanged = row.values[baseline] !== null && value !== row.values[baseline];
  const code = element('code', isChanged ? { class: 'changed' } : {}, value);
  if (!source) return element('td', { title: value }, code);
  return showsKey
    ? element('td', {}, code, keyLine(source))
    : element('td', { title: `${value}, from ${source}` }, code);
}

export class ConfigPage {
  private filter = '';
  private readonly isOpen: Record<string, boolean> = {};
  private readonly headline = element('span');
  private readonly tables = new Section(element('div'));
  readonly element = element(
    'section',
    { class: 'scrolls' },
    element(
      'div',
      { class: 'controls' },
      textField('Filter settings', 'lr', '', (text) => {
        this.filter = text.trim().toLowerCase();
        this.model.notify();
      }),
      this.headline,
    ),
    this.tables.element,
  );

  constructor(private readonly model: CompareModel) {}

  update(view: ComparisonView): void {
    const { runs, baseline, config } = view;
    setText(this.headline, headline(view));
    const looks = runs.map(({ label, configFiles }, run) => [label, configFiles, this.model.colourOf(run)]);
    this.tables.show([config, baseline, looks, this.filter, this.isOpen], () => this.draw(view));
  }

  private draw(view: ComparisonView): HTMLElement[] {
    const matches = (row: ConfigRow): boolean =>
      [row.key, row.label, ...(row.sources ?? [])].some((text) => text?.toLowerCase().includes(this.filter));
    const [rows, agreed] = [view.config.rows.filter(matches), view.config.agreed.filter(matches)];
    if (rows.length + agreed.length === 0)
      return this.filter ? [quiet('No setting that differs matches the filter.')] : [];
    const of = (kind: ConfigRow['kind']): ConfigRow[] => rows.filter((row) => row.kind === kind);
    if (view.runs.length === 1)
      return this.bySetting(view, 'Settings', [
        { title: 'Main settings', rows: of('main') },
        { title: 'Other settings', rows: rows.filter(({ kind }) => kind !== 'main' && kind !== 'repeated') },
      ]);
    const folded = [
      { title: 'Names and folders', rows: of('incidental'), canFold: true },
      { title: 'Settings that only some runs have', rows: of('partial'), canFold: true },
    ];
    if (view.runs.length <= MOST_RUNS_ACROSS)
      return this.bySetting(view, 'Settings', [
        { title: 'Main settings that differ', rows: of('main') },
        { title: 'Main settings that are the same', rows: agreed },
        { title: 'Other settings that differ', rows: of('conflicting') },
        ...folded,
      ]);
    const telling = [...of('main'), ...of('conflicting')];
    const shared = agreed.map(({ label, values }) => [label, values.find((value) => value !== null) ?? '']);
    return [
      ...this.byRun(view, telling.slice(0, MOST_COLUMNS)),
      ...(shared.length > 0 ? [titled('The same in all runs', termList(shared))] : []),
      ...this.bySetting(view, 'More settings', [
        { title: 'Further settings that differ', rows: telling.slice(MOST_COLUMNS), canFold: true },
        ...folded,
      ]),
    ];
  }

  private nameOf({ runs }: ComparisonView, run: number): HTMLElement {
    const { label, configFiles } = runs[run];
    const title = configFiles.length > 0 ? `Read from ${configFiles.join(', ')}` : 'No settings were found.';
    return element('span', { title }, swatch(this.model.colourOf(run)), label);
  }

  private byRun(view: ComparisonView, rows: ConfigRow[]): HTMLElement[] {
    if (rows.length === 0) return [];
    const headers = [columnHeader('Run'), ...rows.map((row) => columnHeader(...titleOf(row)))];
    const body = view.runs.map((_, run) =>
      element(
        'tr',
        {},
        element('th', { scope: 'row' }, this.nameOf(view, run)),
        ...rows.map((row) => valueCell(row, run, view.baseline, false)),
      ),
    );
    const table = element('table', { class: 'config by-run', 'aria-label': 'Settings' }, ...headAndBody(headers, body));
    return [element('div', { class: 'wide', tabindex: '0' }, table)];
  }

  private bySetting(view: ComparisonView, name: string, all: Part[]): HTMLElement[] {
    const parts = all.filter(({ rows }) => rows.length > 0);
    if (parts.length === 0) return [];
    const headers = [columnHeader('Setting'), ...view.runs.map((_, run) => columnHeader(this.nameOf(view, run)))];
    const head = parts.some((part) => this.shows(part, view)) ? [headAndBody(headers, [])[0]] : [];
    const bodies = parts.map((part) => this.bodyOf(part, view));
    const table = element('table', { class: 'config', 'aria-label': name }, ...head, ...bodies);
    return [element('div', { class: 'wide', tabindex: '0' }, table)];
  }

  private shows({ title, rows, canFold }: Part, { runs }: ComparisonView): boolean {
    const isSmall = rows.length <= FEW_ROWS && runs.length <= MOST_RUNS_ACROSS;
    return !canFold || this.filter !== '' || (this.isOpen[title] ?? isSmall);
  }

  private bodyOf(part: Part, view: ComparisonView): HTMLElement {
    const { runs, baseline } = view;
    const across = (...children: Child[]): HTMLElement =>
      element('tr', { class: 'part' }, element('th', { colspan: String(runs.length + 1) }, ...children));
    const heading = across(part.canFold && this.filter === '' ? this.folder(part, view) : part.title);
    if (!this.shows(part, view)) return element('tbody', {}, heading);
    const most = Math.ceil(MOST_CELLS / Math.max(10, runs.length));
    const lines = part.rows
      .slice(0, most)
      .map((row) =>
        element(
          'tr',
          {},
          element('th', { scope: 'row' }, ...titleOf(row)),
          ...runs.map((_, run) => valueCell(row, run, baseline, !sharedSource(row))),
        ),
      );
    const rest = part.rows.length > most ? [across(quiet(`The first ${most} are shown. Filter to find others.`))] : [];
    return element('tbody', {}, heading, ...lines, ...rest);
  }

  private folder(part: Part, view: ComparisonView): HTMLElement {
    const isOpen = this.shows(part, view);
    const toggle = link(`${part.title} (${part.rows.length})`, () => {
      this.isOpen[part.title] = !isOpen;
      this.update(view);
      this.element.querySelector<HTMLElement>(`[data-part="${part.title}"]`)?.focus();
    });
    toggle.dataset.part = part.title;
    toggle.setAttribute('aria-expanded', String(isOpen));
    return toggle;
  }
}
