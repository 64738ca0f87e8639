import { countOf, formatNumber } from '../../../src/base/format';
import { unitOf } from '../../../src/results/kl/averaging';
import { measureName, unitLabel } from '../../../src/results/kl/labels';
import { resultKeyOf } from '../../../src/results/result';
import type { KlCheckpoint } from '../../../src/results/view';
import { element, link } from '../../dom';
import { send } from '../../state';
import { quiet } from '../../ui/parts';

const PROMPT_SHOWN = 300;

/** Shows the sampled responses on which the checkpoint and the reference disagree most, if any were sampled. */
export function highestSamples(shown: KlCheckpoint): HTMLElement[] {
  const {
    name,
    summary: { highest, measure, per },
  } = shown;
  if (highest.length === 0) return [];
  const examples = highest.map(({ set, prompt, response, tokens, value }) => {
    const cut = response.stopped ? '' : ', truncated';
    return element(
      'li',
      {},
      element(
        'div',
        {},
        element('b', {}, formatNumber(value)),
        ` ${unitLabel(unitOf(per))} · ${set} · ${countOf(tokens, 'token')}${cut}`,
      ),
      element(
        'pre',
        { tabindex: '0' },
        element('span', { class: 'quiet' }, prompt.length > PROMPT_SHOWN ? `…${prompt.slice(-PROMPT_SHOWN)}` : prompt),
        element('mark', {}, response.text),
      ),
    );
  });
  const title = `Sampled responses with the highest ${measureName(measure)}`;
  return [
    element(
      'section',
      { class: 'samples' },
      element('h2', {}, title),
      quiet(
        link(`Show all sampled responses of ${name}`, () => send({ type: 'showSamples', result: resultKeyOf(shown) })),
      ),
      element('ol', { 'aria-label': title }, ...examples),
    ),
  ];
}
