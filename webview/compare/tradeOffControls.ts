import type { CompareOptions, Direction } from '../../src/metrics/compare/options';
import { scoreTitle } from '../../src/metrics/compare/tradeOffText';
import type { TradeOff } from '../../src/metrics/compare/tradeOffView';
import { MEASURE_LABELS, unitLabel } from '../../src/results/kl/labels';
import { KL_FORMULAS, ROLES, type KlFormula, type Role } from '../../src/results/kl/result';
import { element, setText } from '../dom';
import { send, state } from '../state';
import { button, choicesFrom, choicesOf, numberField, select } from '../ui/controls';
import { moreOptions } from '../ui/parts';
import type { CompareModel } from './model';

const KL_SOURCE_LABELS = { auto: 'exact if available', computed: 'exact only', logged: 'logged only' };

/** What ranks the checkpoints, and which KL the budget is for. */
export class TradeOffControls {
  private readonly score = select('Score', (score) => this.model.choose({ score, better: null }));
  private readonly better = select<Direction>('Better is', (better) => this.model.choose({ better }));
  private readonly role = select<Role>('on', (klRole) => this.model.choose({ klRole }));
  private readonly formula = select<KlFormula>('Measure', (formula) => this.model.choose({ formula }));
  private readonly source = select<CompareOptions['klSource']>('KL source', (klSource) =>
    this.model.choose({ klSource }),
  );
  private readonly unit = element('span', { class: 'quiet' });
  private readonly more: HTMLElement;
  readonly element: HTMLElement;

  constructor(private readonly model: CompareModel) {
    const budget = numberField('KL budget', 'none', state.options.klBudget, (klBudget) => model.choose({ klBudget }));
    const report = button('Save report…', () => send({ type: 'exportReport', options: state.options }));
    report.title = 'One HTML file with this answer, its charts and tables, and the setup';
    this.better.element.classList.add('short');
    const more = element('div', { class: 'controls more-options' }, this.formula.element, this.source.element);
    this.more = moreOptions(more);
    const limit = element('div', { class: 'controls budget' }, budget, this.unit, this.role.element);
    const main = element(
      'div',
      { class: 'controls choices' },
      this.score.element,
      this.better.element,
      limit,
      this.more,
      report,
    );
    this.element = element('div', {}, main, more);
  }

  update({ score, scores, per, setup, runs }: TradeOff): void {
    const { klRole, formula, klSource, better } = state.options;
    this.score.update(
      scores.map((each) => ({ value: each.id, label: scoreTitle(each) })),
      score.id,
    );
    this.score.element.hidden = scores.length < 2;
    this.better.update(choicesFrom({ higher: 'higher', lower: 'lower' }), score.better);
    this.role.update(
      choicesOf(ROLES, (role) => `${role} sets`),
      klRole,
    );
    this.formula.update(
      choicesOf(KL_FORMULAS, (each) => MEASURE_LABELS[each].name),
      formula,
    );
    this.source.update(choicesFrom(KL_SOURCE_LABELS), klSource);
    setText(this.unit, unitLabel(per));
    // A control is shown where it can change something, or where it must be possible to undo it.
    this.better.element.hidden = better === null && (score.id.startsWith('task') || score.id === 'reward');
    this.role.element.hidden = setup === null && klRole === 'on-task';
    this.formula.element.hidden = setup === null && formula === 'kl';
    this.source.element.hidden = klSource === 'auto' && runs.every(({ source }) => source === null);
    this.more.hidden = this.formula.element.hidden && this.source.element.hidden;
  }
}
