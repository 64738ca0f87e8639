import { countOf } from '../../src/base/format';
import { mostOf } from '../../src/base/lists';
import { element, link, setText } from '../dom';
import { tick } from '../ui/controls';
import type { StartModel } from './model';
import { line, remark, row } from './row';

export function checkpointsRow(model: StartModel): HTMLElement {
  const { checkpoints, purpose, presets } = model.form;
  const problem = remark('problem');
  model.onChange(() => problem.show(model.verdict?.problems.checkpoints));
  if (purpose === 'watch') {
    const saved = checkpoints.length > 0 ? 'The existing checkpoints, and then each' : 'Each';
    return row('Checkpoints', line(`${saved} new checkpoint as the trainer saves it.`), problem.element);
  }

  const take = (isWanted: (path: string) => boolean): void =>
    model.edit({ checkpoints: checkpoints.map(({ path }) => path).filter(isWanted) });
  const items = checkpoints.map(({ path, name, isIncomplete }) => {
    const box = tick(name, (isTicked) =>
      take((each) => (each === path ? isTicked : model.draft.checkpoints.includes(each))),
    );
    const mark = element('span', { class: isIncomplete ? 'mark warning' : 'mark' });
    if (isIncomplete) mark.title = 'Some of its files are missing or truncated.';
    model.onChange(() => {
      box.update(model.draft.checkpoints.includes(path));
      setText(
        mark,
        isIncomplete ? 'incomplete' : !model.isChanged && model.preset.scored.includes(path) ? 'scored' : '',
      );
    });
    return element('li', {}, box.element, mark);
  });

  const whole = checkpoints.filter(({ isIncomplete }) => !isIncomplete).map(({ path }) => path);
  const count = element('span', { class: 'quiet' });
  model.onChange(() =>
    setText(count, `${model.draft.checkpoints.length} of ${countOf(checkpoints.length, 'checkpoint')}`),
  );
  const shortcuts = line(
    count,
    link('All', () => take((path) => whole.includes(path))),
    link('Latest', () => take((path) => path === whole.at(-1))),
    link('None', () => take(() => false)),
  );
  shortcuts.hidden = checkpoints.length < 2;
  const list = element('ul', { class: 'ticks' }, ...items);
  const marks = checkpoints.some(({ isIncomplete }) => isIncomplete)
    ? 10
    : presets.some(({ scored }) => scored.length > 0)
      ? 6
      : 0;
  list.style.setProperty('--tick-width', `${mostOf(checkpoints, ({ name }) => name.length) + marks + 5}ch`);
  // In a long run, the checkpoint that was clicked may be far down the list.
  const first = items[checkpoints.findIndex(({ path }) => model.draft.checkpoints.includes(path))] as
    HTMLElement | undefined;
  requestAnimationFrame(() => (list.scrollTop = first?.offsetTop ?? 0));
  return row('Checkpoints', list, shortcuts, problem.element);
}
