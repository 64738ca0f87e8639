import { capitalized, countOf } from '../../src/base/format';
import type { SetRequest } from '../../src/protocol/jobs';
import type { SetReport } from '../../src/protocol/start';
import { COLUMN_KINDS, ROLES } from '../../src/results/kl/result';
import { element, link, Section, type Child } from '../dom';
import { choicesOf, select, type Choice } from '../ui/controls';
import type { StartModel } from './model';
import { line, remark, row } from './row';
import { entriesOf, replaced, roleOfPart, withColumn, withPartRole, withSplit, type PartRole } from './setEdits';

const PART_ROLES: PartRole[] = [...ROLES, 'left out'];
const EXAMPLE_LENGTH = 40;

function chosen<T extends string>(
  label: string,
  choices: Choice<T>[],
  value: T,
  onChange: (value: T) => void,
): HTMLElement {
  const control = select(label, onChange);
  control.update(choices, value);
  return control.element;
}

function columnChoices({ columns }: SetReport, none: string, named: string | undefined): Choice<string>[] {
  const listed = columns.map(({ name, example }) => ({
    value: name,
    label: `${name}: ${example.slice(0, EXAMPLE_LENGTH)}${example.length > EXAMPLE_LENGTH ? '…' : ''}`,
  }));
  const isAbsent = named !== undefined && !columns.some(({ name }) => name === named);
  return [{ value: '', label: none }, ...listed, ...(isAbsent ? [{ value: named, label: named }] : [])];
}

/** The columns, the split and the role of each part. */
function reading(entry: SetRequest[], report: SetReport, change: (entry: SetRequest[]) => void): HTMLElement {
  const [{ columns = {}, splitBy }] = entry;
  const ofColumns = COLUMN_KINDS.map((kind) => {
    const found = columns[kind] === undefined && report.found[kind];
    const choices = columnChoices(report, found ? `detected: ${found}` : 'not specified', columns[kind]);
    const label = `${capitalized(kind)} column`;
    return chosen(label, choices, columns[kind] ?? '', (name) => change(withColumn(entry, kind, name)));
  });
  const split = chosen('Split by', columnChoices(report, 'do not split', splitBy), splitBy ?? '', (column) =>
    change(withSplit(entry, column)),
  );
  const parts = report.parts ?? [];
  const values = parts.map(([value]) => value);
  const ofParts = parts.map(([value, rows]) =>
    chosen(`${value} (${countOf(rows, 'row')})`, choicesOf(PART_ROLES), roleOfPart(entry, value), (role) =>
      change(withPartRole(entry, values, value, role)),
    ),
  );
  return element('div', { class: 'reading' }, ...ofColumns, split, ...ofParts);
}

/** An earlier draft's report is shown until the new one comes, so that the list does not jump. */
function reportOf({ checked }: StartModel, entry: SetRequest[]): SetReport | undefined {
  const [{ file, splitBy }] = entry;
  const reports = (isMeant: (set: SetRequest) => boolean): SetReport[] =>
    checked?.verdict.sets.filter((_, at) => isMeant(checked.draft.sets[at])) ?? [];
  const own = reports((set) => entry.includes(set));
  if (own.length > 0) return own.find(({ problem }) => problem) ?? own[0];
  const [alike] = [...reports((set) => set.file === file && set.splitBy === splitBy), undefined];
  const [ofFile] = [...reports((set) => set.file === file), undefined];
  return alike ?? (ofFile && { ...ofFile, parts: undefined });
}

export function setsRow(model: StartModel): HTMLElement {
  const { files, builtInName, purpose } = model.form;
  const nameOf = (file: string | null): string => (file === null ? builtInName : model.shortPath(file));
  /** The files whose columns are shown. */
  const unfolded = new Set<string | null>();

  const drawEntry = (entry: SetRequest[], index: number, report: SetReport | undefined): Child[] => {
    const [{ file, role, splitBy }] = entry;
    // Looked up when it is used, since an entry is not drawn again for requests that are equal to its own.
    const change = (others: SetRequest[]): void =>
      model.edit({ sets: replaced(model.draft.sets, entriesOf(model.draft.sets)[index], others) });
    const roles = entry.map((set) => `${set.role}: ${set.parts?.join(', ') ?? 'the rest'}`).join('; ');
    const hasOneRole = entry.length === 1;
    const fold = link('Columns and split', () => {
      if (!unfolded.delete(file)) unfolded.add(file);
      draw();
    });
    fold.ariaExpanded = String(unfolded.has(file));
    fold.hidden = !report?.columns.length;
    const origin = model.preset.origins.sets[file ?? ''] ?? 'added here';
    const [facts, problem] = [remark('origin'), remark('problem')];
    const parts = splitBy !== undefined && entry.some((set) => set.parts) ? roles : '';
    facts.show([origin, ...(report?.facts ?? []), parts].filter(Boolean).join(' · '));
    problem.show(report?.problem);
    return [
      line(
        hasOneRole
          ? chosen('Role', choicesOf(ROLES), role, (other) => change([{ ...entry[0], role: other }]))
          : element('span', { class: 'field both' }, 'both roles'),
        element('span', { class: 'name', title: file ?? '' }, nameOf(file)),
        fold,
        ...(purpose === 'preview' ? [] : [link('Remove', () => change([]))]),
      ),
      facts.element,
      problem.element,
      ...(report && unfolded.has(file) ? [reading(entry, report, change)] : []),
    ];
  };

  const list = element('ul', { class: 'sets' });
  const items: Section[] = [];
  const adder = select<string>('Add a set', (file) => file !== 'none' && addSets(model, [JSON.parse(file) as string]));
  const [hint, problem] = [remark('quiet'), remark('problem')];
  const draw = (): void => {
    const { sets } = model.draft;
    const entries = entriesOf(sets);
    for (const item of items.splice(entries.length)) item.element.remove();
    entries.forEach((entry, index) => {
      const report = reportOf(model, entry);
      const [{ file }] = entry;
      if (report?.problem && report.columns.length > 0) unfolded.add(file);
      const item = (items[index] ??= new Section(list.appendChild(element('li'))));
      item.element.ariaLabel = nameOf(file);
      item.show([entry, report, unfolded.has(file), model.preset.id], () => drawEntry(entry, index, report));
    });
    const free = files.filter((file) => !sets.some((set) => set.file === file));
    const choices = free.map((file) => ({ value: JSON.stringify(file), label: nameOf(file) }));
    adder.update([{ value: 'none', label: 'Add a set…' }, ...choices], 'none');
    adder.element.hidden = free.length === 0;
    const lacksOnTask = sets.length > 0 && !sets.some(({ role }) => role === 'on-task');
    hint.show(
      lacksOnTask
        ? 'There is no on-task set. If you can, add one with prompts like those that the run trained on.'
        : '',
    );
    problem.show(model.verdict?.problems.sets);
  };
  model.onChange(draw);
  const more = line(
    adder.element,
    link('Browse for sets…', () => model.send({ type: 'browse', for: 'sets' })),
  );
  more.hidden = purpose === 'preview';
  return row('Sets', list, more, hint.element, problem.element);
}

/** A new set is on-task, unless it is the built-in one or its name says otherwise. */
export function addSets(model: StartModel, files: (string | null)[]): void {
  const { sets } = model.draft;
  const added = files
    .filter((file) => !sets.some((set) => set.file === file))
    .map((file): SetRequest => {
      const isOffTask = file === null || /off[-_]task[^\\/]*$/i.test(file);
      return { role: isOffTask ? 'off-task' : 'on-task', file };
    });
  model.edit({ sets: [...sets, ...added] });
}
