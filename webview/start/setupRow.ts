import { element, notices, Section } from '../dom';
import { input, select } from '../ui/controls';
import type { StartModel } from './model';
import { line, remark, row } from './row';

/** Fills the screen from a preset, and says what the user should know of it. */
export function setupRow(model: StartModel): HTMLElement {
  const { presets } = model.form;
  const choice = select('Setup', (id) => model.fillFrom(presets.find((each) => each.id === id) ?? presets[0]));
  const changed = remark('origin');
  const notes = new Section(element('div'));
  model.onChange(() => {
    choice.update(
      presets.map(({ id, label }) => ({ value: id, label })),
      model.preset.id,
    );
    changed.show(model.isChanged ? 'with your changes' : '');
    const texts = [...model.preset.notes, ...model.form.notes];
    notes.show(texts, () => notices(texts));
  });
  choice.element.classList.add('long');
  return row('Setup', line(choice.element, changed.element), notes.element);
}

export function nameRow(model: StartModel): HTMLElement {
  const name = input('Setup name', 'optional', (text) => model.edit({ name: text }));
  const [help, problem] = [remark('quiet'), remark('problem')];
  help.show('If you leave it empty, the setup is named after its reference and sets.');
  model.onChange(() => {
    name.update(model.draft.name, model.verdict?.problems.name !== undefined);
    problem.show(model.verdict?.problems.name);
  });
  return row('Setup name', line(name.element, help.element), problem.element);
}
