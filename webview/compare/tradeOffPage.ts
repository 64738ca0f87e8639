import { formatNumber } from '../../src/base/format';
import { groupBy } from '../../src/base/lists';
import { AGAINST_KL, plotsOf } from '../../src/metrics/choice/plots';
import { checkpointsTable, differencesTable, runsTable, type Row, type Table } from '../../src/metrics/choice/tables';
import { bestLine, DIFFERENCES_METHOD, forgettingLines, reasonsOf } from '../../src/metrics/compare/tradeOffText';
import type { Checkpoint, TradeOff } from '../../src/metrics/compare/tradeOffView';
import type { ComparisonView } from '../../src/metrics/compare/view';
import { swatch } from '../charts/palette';
import { TradeOffChart } from '../charts/tradeOffChart';
import { element, link, notices, Section, setText, type Child } from '../dom';
import { ask, coalesced } from '../requests';
import { send, state } from '../state';
import { folded, headAndBody, quiet } from '../ui/parts';
import type { CompareModel } from './model';
import { TradeOffControls } from './tradeOffControls';

const MOST_LISTED = 50;
const MOST_NAMED = 6;

function open({ run, result }: Checkpoint): void {
  if (result)
    send({ type: 'openResult', run, result: { setup: result.setup, path: result.path, pane: 'What changed' } });
}

const listOf = (items: string[]): HTMLElement => element('ul', {}, ...items.map((item) => element('li', {}, item)));

class Figure {
  readonly chart = new TradeOffChart(open);
  readonly title = element('strong');
  readonly element: HTMLElement;

  constructor(readonly id: string) {
    const savePng = (): void => {
      const base64 = this.chart.picture();
      if (base64) send({ type: 'saveImage', name: this.title.textContent ?? id, base64 });
    };
    const saveSvg = (): void => send({ type: 'exportReport', options: state.options, figure: id });
    const tools = element('span', { class: 'tools' }, link('PNG', savePng), link('SVG', saveSvg));
    const caption = element('figcaption', {}, this.title, tools);
    this.element = element('figure', { class: 'chart-card', hidden: '' }, caption, this.chart.element);
  }
}

export class TradeOffPage {
  private readonly controls: TradeOffControls;
  private readonly best = element('p', { class: 'verdict', role: 'status' });
  private readonly cautions = new Section(element('div'));
  private readonly reasons = new Section(element('div', { class: 'reasons' }));
  private readonly figures = AGAINST_KL.map((id) => new Figure(id));
  private readonly hint = element('p', { class: 'quiet hint' });
  private readonly tables = new Section(element('div'));
  private readonly sources = new Section(element('div'));
  /** The options and the runs of the answer on screen. */
  private answered = '';
  readonly element: HTMLElement;

  constructor(private readonly model: CompareModel) {
    this.controls = new TradeOffControls(model);
    const [frontier, drift, reward] = this.figures.map((figure) => figure.element);
    this.element = element(
      'section',
      { class: 'scrolls trade-off' },
      this.controls.element,
      this.best,
      this.cautions.element,
      element('div', { class: 'charts' }, frontier, drift),
      this.hint,
      this.reasons.element,
      this.tables.element,
      element('div', { class: 'charts further' }, reward),
      this.sources.element,
    );
  }

  /** Reading the samples of many results can take a while, so the first answer for a setup comes without them. */
  readonly update = coalesced(
    async () => {
      const { options, runs } = state;
      const asked = JSON.stringify([runs, options.setup, options.per]);
      for (const isQuick of asked === this.answered ? [false] : [true, false]) {
        const tradeOff = await ask('tradeOff', options, isQuick);
        if (!this.model.view || runs !== state.runs) return;
        this.draw(tradeOff, this.model.view);
      }
      this.answered = asked;
    },
    (error) => this.model.fail(error),
  );

  private draw(tradeOff: TradeOff, view: ComparisonView): void {
    const names = view.runs.map(({ label }) => label);
    const styles = names.map((label, run) => ({ label, slot: this.model.colourOf(run) }));
    this.controls.update(tradeOff);
    setText(this.best, bestLine(tradeOff, names));
    const reasons = reasonsOf(tradeOff, names);
    this.cautions.show(tradeOff.cautions, () => notices(tradeOff.cautions));
    const why = tradeOff.keep ? [element('h2', {}, 'Why this checkpoint')] : [];
    this.reasons.show(reasons, () => [...why, listOf(reasons)]);
    const plots = plotsOf(tradeOff, names);
    for (const { id, chart, title, element: figure } of this.figures) {
      const plot = plots.find((each) => each.id === id);
      figure.hidden = !plot;
      if (!plot) continue;
      setText(title, plot.title);
      chart.draw(plot, styles);
    }
    const clickHint = tradeOff.setup === null ? '' : ' Click a checkpoint to see what changed in it.';
    setText(this.hint, plots.length > 0 ? plots[0].caption + clickHint : '');
    const { candidates, withoutKl, groups, differences, score, formula, per } = tradeOff;
    this.tables.show([candidates, withoutKl, groups, differences, score, formula, per, styles], () =>
      this.tablesOf(tradeOff, names),
    );
    const origins = tradeOff.runs.map(({ note, source }, run) => {
      const objective = `Reward − β·KL: ${view.runs[run].objective.replace(/^None:/, 'not available, because')}`;
      return { run, note, objective, source };
    });
    const remarks = tradeOff.notes.slice(tradeOff.cautions.length);
    this.sources.show([origins, remarks, styles], () => [
      element('h2', {}, 'Where the numbers come from'),
      ...Array.from(groupBy(origins, ({ note, objective }) => note + objective).values(), (same) => {
        const [{ run, note, objective, source }] = same;
        const named = same
          .slice(0, MOST_NAMED)
          .map((each) => element('strong', {}, swatch(styles[each.run].slot), names[each.run]));
        const compute = link('Compute KL…', () => send({ type: 'command', name: 'computeKl', run }));
        return element(
          'div',
          { class: 'source' },
          element('div', {}, ...named, same.length > MOST_NAMED ? `and ${same.length - MOST_NAMED} more` : ''),
          element('div', { class: 'quiet' }, note, ' ', source === 'computed' ? '' : compute),
          element('div', { class: 'quiet' }, objective),
        );
      }),
      ...remarks.map((remark) => quiet(remark)),
    ]);
  }

  private tablesOf(tradeOff: TradeOff, names: string[]): Child[] {
    const checkpoints = this.tableOf(checkpointsTable(tradeOff, names));
    if (names.length < 2 || tradeOff.setup === null) return checkpoints;
    const differences = this.tableOf(differencesTable(tradeOff, names, 'main'));
    return [
      ...checkpoints,
      ...this.tableOf(runsTable(tradeOff)),
      ...(tradeOff.differences ? differences : [quiet('Reading the samples, to compare the runs…')]),
      ...forgettingLines(tradeOff, names).map(([question, ...answers]) =>
        element('div', { class: 'reasons' }, element('p', {}, question), listOf(answers)),
      ),
      ...(differences.length > 0 ? [folded('How runs are matched', quiet(DIFFERENCES_METHOD))] : []),
    ];
  }

  private tableOf({ title, caption, columns, rows }: Table): HTMLElement[] {
    if (rows.length === 0) return [];
    const classOf = (column: number): Record<string, string> => (columns[column].isText ? { class: 'text' } : {});
    const rowOf = ({ cells, run = 0, checkpoint, emphasis }: Row): HTMLElement => {
      const name = checkpoint?.result ? link(cells[0].text, () => open(checkpoint)) : cells[0].text;
      const contents = cells.map(({ text, spread, value }, column): Child[] => {
        if (column === 0) return [swatch(this.model.colourOf(run)), name];
        const shown = value === undefined ? text : element('span', { title: formatNumber(value) }, text);
        return spread ? [shown, ' ', element('span', { class: 'quiet spread' }, spread)] : [shown];
      });
      const kind = emphasis === 'strong' ? 'chosen' : (emphasis ?? '');
      return element(
        'tr',
        { class: kind },
        ...contents.map((content, column) => element('td', classOf(column), ...content)),
      );
    };
    const headers = columns.map((column, at) => element('th', { scope: 'col', ...classOf(at) }, column.title));
    const table = element(
      'table',
      { 'aria-label': title },
      ...headAndBody(headers, rows.slice(0, MOST_LISTED).map(rowOf)),
    );
    const cut =
      rows.length > MOST_LISTED
        ? ` These are the first ${MOST_LISTED} of ${rows.length} rows, and the report lists them all.`
        : '';
    return [element('h2', {}, title), quiet(caption + cut), element('div', { class: 'wide', tabindex: '0' }, table)];
  }
}
