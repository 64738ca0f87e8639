import { formatNumber } from '../../../src/base/format';
import { pairLabel, solutionLabel, verdictLabel } from '../../../src/results/reward/labels';
import type { PairResult, SolutionResult, StepResult } from '../../../src/results/reward/result';
import type { PairSummary, StepSummary } from '../../../src/results/reward/summary';
import { element, link } from '../../dom';
import { quiet } from '../../ui/parts';

const SHOWN_AT_ONCE = 10;

/** The box opens scrolled to its end, where the question is. */
function promptBox(text: string): HTMLElement[] {
  return text ? [element('div', { class: 'prompt quiet', tabindex: '0' }, element('pre', {}, text))] : [];
}

function pairItem(pair: PairResult): HTMLElement {
  const { texts = { shared: '', chosen: '', rejected: '' } } = pair;
  const sides = (['chosen', 'rejected'] as const).map((side) =>
    element(
      'div',
      { class: `side-${side}` },
      element('div', {}, `${side}: `, element('b', {}, formatNumber(pair[side]))),
      element('pre', { tabindex: '0' }, texts[side]),
    ),
  );
  const title = element('div', {}, pairLabel(pair));
  return element('li', {}, title, ...promptBox(texts.shared), element('div', { class: 'sides' }, ...sides));
}

/** A deeper colour means that the model is surer. `step` is undefined for a step that was cut off. */
function stepRow(text: string, step: StepResult | undefined): HTMLElement {
  const row = element(
    'div',
    { class: `step ${step ? (step.score > 0.5 ? 'good' : 'bad') : ''}${step?.right === false ? ' misjudged' : ''}` },
    element('b', {}, step ? step.score.toFixed(3) : ''),
    element('pre', {}, text),
    element('span', {}, step ? verdictLabel(step) : 'cut off'),
  );
  row.style.setProperty('--sure', String(step ? Math.abs(2 * step.score - 1) : 0));
  return row;
}

function solutionItem(solution: SolutionResult): HTMLElement {
  const { texts = { prompt: '', steps: [] } } = solution;
  const steps = texts.steps.map((text, at) => stepRow(text, solution.steps.at(at)));
  return element('li', {}, element('div', {}, solutionLabel(solution)), ...promptBox(texts.prompt), ...steps);
}

export function worstSamples(set: PairSummary | StepSummary): HTMLElement {
  const [title, total, note] =
    set.kind === 'pairs'
      ? ['Worst pairs', set.pairs, 'Pairs with the lowest margin come first.']
      : [
          'Solutions by step',
          set.solutions,
          'Solutions with the most misjudged steps come first. The model rates blue steps as good and orange ones as bad.',
        ];
  const list = element('ol', { 'aria-label': title });
  const showMore = (): void => {
    const range = [list.childElementCount, list.childElementCount + SHOWN_AT_ONCE];
    list.append(
      ...(set.kind === 'pairs' ? set.worst.slice(...range).map(pairItem) : set.worst.slice(...range).map(solutionItem)),
    );
    more.hidden = list.childElementCount >= set.worst.length;
  };
  const more = link('Show more', showMore);
  showMore();
  const kept = set.worst.length < total ? ` Only the first ${set.worst.length} were saved with their text.` : '';
  return element('section', { class: 'worst' }, element('h2', {}, title), quiet(note + kept), list, more);
}
