import { columnFormat } from '../../../src/base/columnFormat';
import { countOf } from '../../../src/base/format';
import type { ListedPrompt, PromptResponses } from '../../../src/protocol/inspect';
import { PROMPT_ORDERS, type PromptOrder, type ShownResponse } from '../../../src/results/changes/changedPrompts';
import { changesCells, ORDER_LABELS, referenceLabel, shownResponseLabel } from '../../../src/results/changes/labels';
import { truthLabel } from '../../../src/results/grading/labels';
import type { KlCheckpoint, ResultsView } from '../../../src/results/view';
import { element, link, type Child } from '../../dom';
import { asker } from '../../requests';
import { send } from '../../state';
import { button, choicesOf, select } from '../../ui/controls';
import { plainTable, quiet } from '../../ui/parts';
import { checkpointLabel } from '../overTraining';
import { subjectOf, type KlTab } from './klTab';
import './changes.css';

const PAGE = 50;

function responsesOf(name: string, responses: ShownResponse[]): HTMLElement {
  const items = responses.map((response) =>
    element(
      'div',
      { class: `response ${response.grade?.verdict ?? ''}` },
      element('div', { class: 'facts' }, shownResponseLabel(response)),
      element('pre', { tabindex: '0' }, response.text),
    ),
  );
  return element('div', { role: 'group', 'aria-label': name }, element('h3', {}, name), ...items);
}

function invitation({ summary }: KlCheckpoint): Child[] {
  const text = summary.origins.some(({ dump }) => dump)
    ? "This setup scores the trainer's saved rollouts, and their prompts differ from step to step. Read them in the Rollouts tab."
    : 'In this setup every checkpoint is scored on the same text, so there are no responses to compare.';
  return [
    element('p', {}, text),
    quiet(
      `To read each checkpoint's responses beside the reference's, compute KL again with "Responses from" set to the checkpoint's own samples.`,
    ),
    button('Compute KL vs reference', () => send({ type: 'command', name: 'computeKl', run: 0 })),
  ];
}

/** The reference's and each checkpoint's responses to one prompt, and the prompts in the order of how much they changed. */
export class ChangesTab implements KlTab {
  readonly element = element('div', { class: 'changes' });
  private readonly sets = select('Set', (set) => {
    [this.set, this.prompt] = [Number(set), undefined];
    this.load();
  });
  private readonly orders = select<PromptOrder>('Sort by', (order) => {
    [this.order, this.prompt] = [order, undefined];
    this.load();
  });
  private readonly overview = element('div');
  private readonly ranking = element('div', { class: 'ranking' });
  private readonly responses = element('div', { class: 'sample' });
  private readonly askPrompts = asker('changedPrompts', this.ranking);
  private readonly askResponses = asker('responses', this.responses);
  private set = 0;
  private order: PromptOrder = 'flips';
  /** The prompt that the user picked, which stays open as they go through the checkpoints. */
  private prompt: number | undefined;
  private view: { shown: KlCheckpoint; checkpoints: KlCheckpoint[] } | undefined;
  private loaded = '';

  show(shown: KlCheckpoint, { checkpoints }: ResultsView<KlCheckpoint>): void {
    if (shown.setup !== this.view?.shown.setup) [this.set, this.prompt] = [0, undefined];
    this.view = { shown, checkpoints };
    const content = [subjectOf(shown), checkpoints.map((each) => [each.computedAt, each.summary.origins])];
    if (this.loaded !== (this.loaded = JSON.stringify(content))) this.load();
  }

  private load(count = PAGE): void {
    if (!this.view) return;
    const { shown, checkpoints } = this.view;
    const offered = [...shown.changes.keys()].filter((index) => shown.changes[index]);
    if (offered.length === 0) return this.element.replaceChildren(...invitation(shown));
    const set = offered.includes(this.set) ? this.set : offered[0];
    const orders = shown.changes[set]?.flips ? PROMPT_ORDERS : (['kl', 'length'] as const);
    const order = orders.find((each) => each === this.order) ?? orders[0];
    const { sets } = shown.summary;
    this.sets.update(
      offered.map((index) => ({ value: String(index), label: `${sets[index].name} (${sets[index].role})` })),
      String(set),
    );
    this.orders.update(
      choicesOf<PromptOrder>(orders, (each) => ORDER_LABELS[each]),
      order,
    );
    const [header, ...rows] = changesCells(
      shown.reference.name,
      checkpoints.flatMap((each) => {
        const changes = each.changes[set];
        return changes ? { name: checkpointLabel(each, checkpoints), changes, score: each.graded[set] } : [];
      }),
    );
    const hint = `No responses were sampled from the reference. To see them too, compute KL again with "Baseline" turned on under "More options".`;
    this.overview.replaceChildren(
      element('h2', {}, `All responses to ${sets[set].name}`),
      quiet(
        shown.changes[set]?.reference
          ? 'A prompt counts as better if the checkpoint answers it correctly more often than the reference does, and as worse if less often. The stop rate is the share of responses that ended before the length limit.'
          : hint,
      ),
      plainTable('Responses of each model', header, rows, 1),
    );
    if (!this.element.contains(this.overview))
      this.element.replaceChildren(
        element('div', { class: 'controls' }, this.sets.element, this.orders.element),
        element('div', { class: 'reading' }, this.ranking, this.responses),
        this.overview,
      );
    this.askPrompts([{ ...subjectOf(shown), set, order, count }], ({ total, ranked }) => {
      const open = (prompt: number): void => {
        buttons.forEach((each, at) => (each.ariaCurrent = String(ranked[at].prompt === prompt)));
        this.askResponses([{ ...subjectOf(shown), set, prompt }], (answer) => this.showResponses(shown, answer));
      };
      const formatKl = columnFormat(ranked.map(({ kl }) => kl));
      const figureOf = ({ kl, length, flip }: ListedPrompt): string =>
        order === 'kl' ? formatKl(kl) : order === 'length' ? `${length.toFixed(1)} tokens` : flip;
      const buttons = ranked.map((each) => this.buttonOf(each, figureOf(each), open));
      this.ranking.replaceChildren(
        element('h2', {}, `Prompts, from ${shown.reference.name} to ${shown.name}`),
        element('ol', { 'aria-label': 'Prompts' }, ...buttons.map((each) => element('li', {}, each))),
        ranked.length < total ? link(`Show more of ${countOf(total, 'prompt')}`, () => this.load(count * 4)) : '',
      );
      open(this.prompt ?? ranked[0].prompt);
    });
  }

  private buttonOf(listed: ListedPrompt, figure: string, open: (prompt: number) => void): HTMLElement {
    const { prompt, excerpt, flip, change } = listed;
    const trend = figure === flip && change ? (change > 0 ? 'right' : 'wrong') : '';
    const created = element('button', {}, element('b', { class: trend }, figure), element('span', {}, excerpt));
    created.addEventListener('click', () => open((this.prompt = prompt)));
    return created;
  }

  private showResponses(shown: KlCheckpoint, { line, text, truth, reference, checkpoints }: PromptResponses): void {
    const own = checkpoints.filter(({ path, step }) => path === shown.path && step === shown.step);
    const others = checkpoints.filter((each) => !own.includes(each));
    const columnsOf = (some: typeof checkpoints): HTMLElement[] =>
      some.map((each) => responsesOf(checkpointLabel(each, checkpoints), each.responses));
    const first = reference.length > 0 ? [responsesOf(referenceLabel(shown.reference.name), reference)] : [];
    const asked = element('pre', { class: 'prompt', tabindex: '0', 'aria-label': 'Prompt' }, text);
    this.responses.replaceChildren(
      element('h2', {}, `Line ${line}${truth?.length ? `, with the ground truth ${truthLabel(truth)}` : ''}`),
      asked,
      element('div', { class: 'side-by-side' }, ...first, ...columnsOf(own)),
      ...(others.length > 0
        ? [element('h2', {}, 'The other checkpoints'), element('div', { class: 'side-by-side' }, ...columnsOf(others))]
        : []),
    );
    // A chat prompt ends with its question.
    asked.scrollTop = asked.scrollHeight;
  }
}
