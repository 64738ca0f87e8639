import { element } from '../dom';
import { choicesFrom, select, tick } from '../ui/controls';
import type { StartModel } from './model';
import { line, remark, row } from './row';

/** Only where Slurm is offered. */
export function whereRow(model: StartModel): HTMLElement {
  const { slurm } = model.form;
  const choice = select<'here' | 'slurm'>('Where', (place) => model.edit({ onSlurm: place === 'slurm' }));
  const facts = remark('quiet');
  model.onChange(() => {
    const { onSlurm } = model.draft;
    choice.update(choicesFrom({ here: 'On this machine', slurm: 'On Slurm' }), onSlurm ? 'slurm' : 'here');
    const resources = slurm ? ` (${slurm})` : '';
    facts.show(onSlurm ? `One task per checkpoint${resources}. You can read the script before it is submitted.` : '');
  });
  const shown = row('Where', line(choice.element, facts.element));
  shown.hidden = slurm === undefined;
  return shown;
}

/** The option `gpus`, as a list of this machine's cards. */
export function gpusRow(model: StartModel): HTMLElement {
  const { gpus } = model.form;
  const ticked = (): string[] => model.draft.options.gpus.split(',');
  const items = gpus.map(({ id, facts }) => {
    const box = tick(`GPU ${id}`, (isTicked) => {
      const ids = gpus.map((gpu) => gpu.id).filter((each) => (each === id ? isTicked : ticked().includes(each)));
      model.setOption('gpus', ids.join(','));
    });
    model.onChange(() => box.update(ticked().includes(id)));
    return line(box.element, element('span', { class: 'quiet' }, facts));
  });
  const usual = remark('quiet');
  const shown = row('GPUs', ...items, usual.element);
  const ids = gpus.filter(({ isUsual }) => isUsual).map(({ id }) => id);
  model.onChange(() => {
    const { onSlurm, options } = model.draft;
    shown.hidden = gpus.length === 0 || onSlurm || !['auto', 'cuda'].includes(options.device);
    const now = `GPU${ids.length > 1 ? 's' : ''} ${ids.join(', ')}`;
    usual.show(
      options.gpus
        ? ''
        : `If none is selected, the job uses the idle GPUs, or else the one with the most free memory. Right now that is ${now}.`,
    );
  });
  return shown;
}
