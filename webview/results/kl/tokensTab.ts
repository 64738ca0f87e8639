import { columnFormat } from '../../../src/base/columnFormat';
import { countOf, formatNumber } from '../../../src/base/format';
import type { SetShifts } from '../../../src/results/analyses/result';
import { SHIFT_COLUMNS, shiftCells, SHIFTS_NOTE, SHIFTS_SHOWN } from '../../../src/results/analyses/tokenShifts';
import { gradeNote } from '../../../src/results/grading/labels';
import { unitOf } from '../../../src/results/kl/averaging';
import { measureName, unitLabel } from '../../../src/results/kl/labels';
import type { MovedToken, RankedSample } from '../../../src/results/kl/tokenViews';
import type { KlCheckpoint, ResultsView } from '../../../src/results/view';
import { element, link } from '../../dom';
import { ask, asker } from '../../requests';
import { remember, state } from '../../state';
import { select } from '../../ui/controls';
import { plainTable, quiet, table } from '../../ui/parts';
import { keyOf } from '../overTraining';
import { analyse, subjectOf, whyNoAnalysis, type KlTab } from './klTab';
import { revealChosen, tokenText } from './tokenText';

const PAGE = 50;
const PROMPT_SHOWN = 24;

function endOf(prompt: string): string {
  const characters = Array.from(prompt);
  return characters.length > PROMPT_SHOWN ? `…${characters.slice(-PROMPT_SHOWN).join('')}` : prompt;
}

function movedTable(name: string, tokens: MovedToken[]): HTMLElement {
  const rows = tokens.map(({ label, count, total }) => [
    element('code', {}, label),
    count,
    ...[total, total / count].map((nats) => nats.toFixed(4)),
  ]);
  return table(
    name,
    'The change in log-probability, in nats, wherever the token occurs in this set.',
    ['token', 'count', 'total', 'mean'],
    rows,
    1,
  );
}

function shiftTables(shifts: SetShifts): HTMLElement[] {
  const tables = (['promoted', 'suppressed'] as const).map((kind) => {
    const rows = shiftCells(shifts[kind].slice(0, SHIFTS_SHOWN));
    const cells = rows.map(([label, ...sums]) => [element('code', {}, label), ...sums]);
    return plainTable(`Probability ${kind === 'promoted' ? 'gained' : 'lost'}`, [kind, ...SHIFT_COLUMNS], cells, 1);
  });
  return [
    quiet(`${SHIFTS_NOTE} The set has ${countOf(shifts.positions, 'scored position')}.`),
    element('div', { class: 'columns' }, ...tables),
  ];
}

export class TokensTab implements KlTab {
  private readonly sets = select('Set', (set) => {
    remember({ tokens: { set: Number(set), sample: null } });
    this.load();
  });
  private readonly ranking = element('div', { class: 'ranking' });
  private readonly sample = element('div', { class: 'sample' });
  private readonly moved = element('div', { class: 'columns' });
  private readonly shifts = element('section');
  private readonly askShifts = asker('tokenShifts', this.shifts);
  private readonly results = element('div');
  readonly element = element('div', {}, this.sets.element, this.results);
  private readonly askSamples = asker('samples', this.results);
  private readonly askSample = asker('sample', this.sample);
  private shown: KlCheckpoint | undefined;
  private obstacle = '';
  private loaded = '';

  show(shown: KlCheckpoint, view: ResultsView<KlCheckpoint>): void {
    this.shown = shown;
    this.obstacle = whyNoAnalysis(shown, view);
    // When another checkpoint's result arrives, the user must not lose their place in this one.
    if (this.loaded !== (this.loaded = JSON.stringify([subjectOf(shown), shown.computedAt, shown.summary.origins])))
      this.load();
    else this.loadShifts(shown);
  }

  private setOf({ summary }: KlCheckpoint): number {
    return state.tokens.set < summary.sets.length ? state.tokens.set : 0;
  }

  private loadShifts(shown: KlCheckpoint): void {
    const subject = subjectOf(shown);
    const measure = link('Rank the whole vocabulary', () => analyse({ kind: 'token-shifts', subject }));
    this.askShifts([{ ...subject, set: this.setOf(shown) }], (shifts) =>
      this.shifts.replaceChildren(
        element('h2', {}, 'Promoted and suppressed over the whole vocabulary'),
        ...(shifts
          ? shiftTables(shifts)
          : [
              quiet(
                'The lists below cover only tokens that occur in the text. Ranking all tokens runs the checkpoint once more. ',
                this.obstacle || measure,
              ),
            ]),
      ),
    );
  }

  private load(count = PAGE): void {
    const { shown } = this;
    if (!shown) return;
    const { sets, per } = shown.summary;
    const set = this.setOf(shown);
    this.loadShifts(shown);
    this.sets.update(
      sets.map(({ name, role }, index) => ({ value: String(index), label: `${name} (${role})` })),
      String(set),
    );
    this.askSamples([{ ...subjectOf(shown), set, count }], ({ total, ranked, promoted, suppressed }) => {
      const open = (chosen: RankedSample): void => {
        buttons.forEach((button, at) => (button.ariaCurrent = String(ranked[at] === chosen)));
        const sample = { ...subjectOf(shown), set, sample: chosen.sample };
        this.askSample([sample], (messages) => {
          const title = `Line ${chosen.line} of ${sets[set].name}: ${formatNumber(chosen.value)} ${unitLabel(unitOf(per))}, ${countOf(chosen.tokens, 'token')}${gradeNote(chosen)}`;
          this.sample.replaceChildren(
            element('h2', {}, title),
            ...tokenText(messages, shown.summary.measure, (from, count) =>
              ask('scoredTokens', { ...sample, from, count }),
            ),
          );
          revealChosen(this.sample);
        });
      };
      const format = columnFormat(ranked.map(({ value }) => value));
      const buttons = ranked.map((each) => {
        const [prompt, response] = each.excerpt;
        const excerpt = element('span', {}, element('span', { class: 'quiet' }, endOf(prompt)), response);
        const button = element('button', {}, element('b', {}, format(each.value)), excerpt);
        button.addEventListener('click', () => {
          remember({ checkpoint: keyOf(shown), tokens: { set, sample: each.sample } });
          open(each);
        });
        return button;
      });
      const more =
        ranked.length < total ? [link(`Show more of ${countOf(total, 'sample')}`, () => this.load(count * 4))] : [];
      const list = element(
        'ol',
        { 'aria-label': 'Samples, highest first' },
        ...buttons.map((button) => element('li', {}, button)),
      );
      this.ranking.replaceChildren(
        element('h2', {}, `Samples by ${measureName(shown.summary.measure)}, highest first`),
        list,
        ...more,
      );
      this.moved.replaceChildren(movedTable('Most promoted', promoted), movedTable('Most suppressed', suppressed));
      this.results.replaceChildren(
        element('div', { class: 'reading' }, this.ranking, this.sample),
        this.shifts,
        this.moved,
      );
      open(ranked.find(({ sample }) => sample === state.tokens.sample) ?? ranked[0]);
    });
  }
}
