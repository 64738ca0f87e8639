import { countOf, formatNumber, formatPercent } from '../../../src/base/format';
import { WEIGHTS_NOTE, type TensorChange, type WeightChanges } from '../../../src/results/analyses/result';
import type { ModelIdentity } from '../../../src/results/result';
import { element, link } from '../../dom';
import { asker } from '../../requests';
import { button, choicesFrom, select } from '../../ui/controls';
import { largestSize, plainTable, quiet, shaded, titled } from '../../ui/parts';
import { analyse } from './klTab';

const SHOWN = { relativeChange: 'Relative change', shareChanged: 'Share of weights changed' };
type Shown = keyof typeof SHOWN;

function heatMaps({ tensors }: WeightChanges, shown: Shown): HTMLElement[] {
  const most = largestSize(tensors.map((tensor) => tensor[shown]));
  const cell = (tensor: TensorChange | undefined): HTMLElement | string => {
    if (!tensor) return '';
    const { module, weights, relativeChange, shareChanged } = tensor;
    const title = `${module}: relative change ${formatNumber(relativeChange)}; ${formatPercent(shareChanged, 2)} of ${countOf(weights, 'weight')} changed`;
    const text =
      tensor[shown] === 0
        ? '0'
        : shown === 'shareChanged'
          ? formatPercent(shareChanged, 2)
          : relativeChange.toExponential(1);
    return shaded(element('td', { title }, text), tensor[shown], most);
  };
  const mapOf = (name: string, some: TensorChange[]): HTMLElement => {
    const [layers, modules] = [
      [...new Set(some.map(({ layer }) => layer))],
      [...new Set(some.map(({ module }) => module))],
    ];
    const rows = layers.map((layer) => [
      layer === null ? 'outside' : `block ${layer}`,
      ...modules.map((module) => cell(some.find((each) => each.layer === layer && each.module === module))),
    ]);
    return plainTable(name, ['', ...modules], rows, 1);
  };
  const [inside, outside] = [true, false].map((wanted) => tensors.filter(({ layer }) => (layer !== null) === wanted));
  return [mapOf('Weights by block', inside), mapOf('Weights outside the blocks', outside)];
}

/** Shows how far each tensor has moved. That needs no KL result, so the map has its own choice of checkpoint. */
export class WeightsMap {
  private shown: Shown = 'relativeChange';
  private path: string | null = null;
  private reference: ModelIdentity | null = null;
  private followed: string | null = null;
  private readonly checkpoint = select('Weights of', (path) => this.load(path));
  private readonly quantity = select<Shown>('Colour by', (shown) => {
    this.shown = shown;
    this.load(this.path);
  });
  private readonly body = element('div', { class: 'weights' });
  readonly element = titled(
    'Which weights changed',
    element('div', { class: 'controls' }, this.checkpoint.element, this.quantity.element),
    this.body,
  );
  private readonly ask = asker('weights', this.body);

  /** Follows the page's checkpoint whenever that changes, and always takes the reference of the page's setup. */
  show(path: string | null, reference: ModelIdentity | null): void {
    this.reference = reference;
    this.load(path === this.followed ? this.path : (this.followed = path));
  }

  private load(wanted: string | null): void {
    this.path = wanted;
    const { reference } = this;
    this.ask([wanted, reference], ({ choices, path, changes }) => {
      if (path === null) return;
      this.checkpoint.update(
        choices.map(({ name, path: value }) => ({ value, label: name })),
        path,
      );
      this.quantity.update(choicesFrom(SHOWN), this.shown);
      this.quantity.element.hidden = !changes;
      const compare = (): void => analyse({ kind: 'weights', path: (this.path = path), reference });
      this.body.replaceChildren(
        ...(changes
          ? [
              quiet(`${changes.checkpoint.name} vs ${changes.reference.name}. ${WEIGHTS_NOTE}`),
              ...heatMaps(changes, this.shown),
              quiet(link('Compare again', compare)),
            ]
          : [
              quiet(
                `This compares each tensor of the checkpoint with that of ${reference?.name ?? 'the reference'}. It needs no dataset and runs no model.`,
              ),
              button('Compare weights', compare),
            ]),
      );
    });
  }
}
