import type { Purpose } from '../../src/protocol/start';
import { element, link, setText } from '../dom';
import { button } from '../ui/controls';
import type { StartModel } from './model';
import { line, remark } from './row';

const ACTIONS: Record<Purpose, string> = {
  score: 'Compute KL',
  watch: 'Start watching',
  copy: 'Copy as command',
  preview: 'Preview scored tokens',
};

/** The field may be out of view, so it is named beside the button. */
function refusalOf({ verdict, form }: StartModel): string {
  const { problems = {}, sets = [] } = verdict ?? {};
  const labels = [
    problems.checkpoints && 'Checkpoints',
    problems.reference && 'Reference',
    (problems.sets ?? sets.some(({ problem }) => problem)) && 'Sets',
    ...form.fields.map(({ name, label }) => problems[name] && label),
    problems.name && 'Setup name',
  ].filter((label) => typeof label === 'string');
  return labels.length > 0 ? `To continue, correct ${new Intl.ListFormat('en-GB').format(labels)} above.` : '';
}

function statusOf(model: StartModel): string {
  const { state, awaited, verdict, draft, preset, form } = model;
  if (state === 'refused') return refusalOf(model);
  if (state === 'checking') return `Checking the models and the sets${awaited ? ' before starting' : ''}…`;
  if (verdict?.cost === undefined || form.purpose === 'preview') return 'The models and the sets passed their checks.';
  if (form.purpose === 'watch') return `Each checkpoint gets a job of its own. ${verdict.cost}`;
  const reuses =
    !model.isChanged && !draft.options.rescore && draft.checkpoints.some((path) => preset.scored.includes(path));
  return verdict.cost + (reuses ? ' Saved results that are still current are reused.' : '');
}

/** The cost and the button, which stay in view. */
export function footer(model: StartModel): { element: HTMLElement; start: HTMLElement } {
  const { purpose } = model.form;
  const start = button(ACTIONS[purpose], () => model.act(purpose));
  const others: Purpose[] = purpose === 'score' ? ['preview', 'copy'] : purpose === 'preview' ? [] : ['preview'];
  const links = others.map((action) => link(ACTIONS[action], () => model.act(action)));
  const status = element('div', { role: 'status' });
  const problem = remark('problem');
  model.onChange(() => {
    for (const control of [start, ...links]) control.toggleAttribute('disabled', model.state === 'refused');
    setText(start, model.draft.onSlurm ? 'Compute KL on Slurm…' : ACTIONS[purpose]);
    setText(status, statusOf(model));
    status.ariaBusy = String(model.state === 'checking');
    problem.show(model.verdict?.problems.job);
  });
  return { element: element('footer', {}, problem.element, status, line(start, ...links)), start };
}
