import { countOf, formatNumber } from '../../src/base/format';
import type { SetupAction } from '../../src/protocol/inspect';
import { ROLES } from '../../src/results/kl/result';
import type { ResultKind } from '../../src/results/result';
import { staleLabel, type ResultsView, type StaleResult } from '../../src/results/view';
import { element, link, Section } from '../dom';
import { setupSelect, type SetupSelect } from '../setupChoice';
import { send } from '../state';

function staleNotice(stale: StaleResult[], kind: ResultKind): HTMLElement {
  const [per, unit] = kind === 'diffusion' ? (['sequence', 'chain'] as const) : (['token', 'token'] as const);
  const items = stale.map(({ name, computedAt, meanKl, stale: cause }) => {
    const values = ROLES.flatMap((role) =>
      meanKl && !Number.isNaN(meanKl[role][per]) ? `${role} ${formatNumber(meanKl[role][per])}` : [],
    );
    const kl = values.length > 0 ? ` Its KL per ${unit} was ${values.join(' and ')}.` : '';
    return element('li', {}, `${name}, scored on ${computedAt.slice(0, 10)}: ${staleLabel(cause)}.${kl}`);
  });
  const summary = `The charts leave out ${countOf(stale.length, 'result')} from before the run was relaunched or a checkpoint was overwritten`;
  return element(
    'div',
    { class: 'notice failures', role: 'note' },
    element('details', {}, element('summary', {}, summary), element('ul', { tabindex: '0' }, ...items)),
  );
}

/** Names the setup that a page shows, and offers the others and what can be done with it. */
export class SetupBar {
  readonly choice: SetupSelect;
  readonly scoreMore = new Section(element('div', { class: 'setup-actions' }));
  readonly actions = new Section(element('div', { class: 'setup-actions' }));
  readonly stale = new Section(element('div'));

  constructor(
    private readonly kind: ResultKind,
    onChange: (id: string) => void,
  ) {
    this.choice = setupSelect(onChange);
  }

  show({ setups, setup, stale }: ResultsView<unknown>): void {
    const { kind } = this;
    const shown = setups.find(({ id }) => id === setup);
    this.stale.show(stale, () => (stale.length > 0 ? [staleNotice(stale, kind)] : []));
    if (!shown) return;
    const { id, isPinned, description } = shown;
    this.choice.update(
      setups.map((each) => ({ ...each, name: each.name + (each.isPinned ? ' (pinned)' : '') })),
      id,
    );
    this.choice.element.title = description;
    const action = (label: string, action: SetupAction): HTMLElement =>
      link(label, () => send({ type: 'setup', kind, id, action }));
    this.scoreMore.show(id, () => (kind === 'kl' ? [action('Score more checkpoints', 'scoreMore')] : []));
    this.actions.show([id, isPinned], () => [
      ...(kind === 'kl' ? [action('Score again with changes', 'scoreWithChanges')] : []),
      action('Rename setup', 'rename'),
      isPinned ? action('Unpin setup', 'unpin') : action('Pin setup', 'pin'),
      action('Remove setup', 'remove'),
    ]);
  }
}
