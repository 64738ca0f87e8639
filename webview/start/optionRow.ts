import { asksForGrades } from '../../src/protocol/jobs';
import type { OptionField } from '../../src/protocol/start';
import { choicesFrom, choicesOf, input, select, tick, type Choice } from '../ui/controls';
import type { StartModel } from './model';
import { CHANGED, line, remark, row } from './row';

/** The choices of the ground truth, with the columns of the sets as they were last checked. */
function truthChoices({ verdict }: StartModel, chosen: string): Choice<string>[] {
  const columns = verdict?.sets.flatMap((set) => set.columns.map(({ name }) => name)) ?? [];
  const fixed = {
    '': 'auto-detect the column, if responses are sampled',
    auto: 'auto-detect the column, and sample responses',
    none: 'nothing',
  };
  const named = [...new Set([...columns, chosen])].filter((name) => !Object.hasOwn(fixed, name));
  return [...choicesFrom(fixed), ...choicesOf(named, (name) => `the column "${name}"`)];
}

/** Asking for grades changes what the automatic choice of text does. */
function choicesFor({ draft }: StartModel, name: string, choices: Choice<string>[]): Choice<string>[] {
  const label = "checkpoint's own samples, or the responses in the file";
  const isGraded = name === 'text' && asksForGrades(draft.options.grade || undefined);
  return choices.map((each) => (isGraded && each.value === 'auto' ? { ...each, label } : each));
}

function controlOf(
  model: StartModel,
  { name, label, control, usual }: OptionField,
  onChange: (text: string) => void,
): { element: HTMLElement; update(text: string, isInvalid: boolean): void } {
  if (control === 'line' || control === 'lines') return input(label, usual, onChange, control === 'lines');
  if (control === 'switch') {
    const box = tick(label, (isTicked) => onChange(isTicked ? 'true' : ''));
    box.element.classList.add('unlabelled');
    return { element: box.element, update: (text) => box.update(text !== '') };
  }
  const choice = select(label, onChange);
  choice.element.classList.toggle('long', control === 'column' || control.some((each) => each.label !== each.value));
  return {
    element: choice.element,
    update: (text) =>
      choice.update(control === 'column' ? truthChoices(model, text) : choicesFor(model, name, control), text),
  };
}

/** One row of the option table, with where its value came from. */
export function optionRow(model: StartModel, field: OptionField): HTMLElement {
  const { name, label, help, isOfSetup, isForSampling } = field;
  const control = controlOf(model, field, (text) => model.setOption(name, text));
  const [origin, meaning, problem] = [remark('origin'), remark('quiet'), remark('problem')];
  model.onChange(() => {
    const { draft, preset, verdict, form } = model;
    const text = draft.options[name];
    const filled = (isOfSetup ? preset : form.draft).options[name];
    const source = isOfSetup ? preset.origins.options[name] : form.placeOrigins[name];
    const isUnused = isForSampling && verdict?.samplesResponses === false;
    control.update(text, verdict?.problems[name] !== undefined);
    const from = (text === filled ? source : CHANGED) ?? '';
    origin.show(from + (from && isUnused ? ' · not used, because this job samples nothing' : ''));
    // A field that says where its value came from keeps its help as a tooltip.
    meaning.show(from ? '' : help + (isUnused ? ' Not used, because this job samples nothing.' : ''));
    problem.show(verdict?.problems[name]);
  });
  const shown = row(label, line(control.element, origin.element, meaning.element), problem.element);
  shown.querySelector('.label')?.setAttribute('title', help);
  return shown;
}
