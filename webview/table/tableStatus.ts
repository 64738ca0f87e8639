import { countOf } from '../../src/base/format';
import { stateLabel } from '../../src/metrics/runStatus';
import type { TableOverview } from '../../src/metrics/table/view';
import { element, link, notices, type Section } from '../dom';
import { send, state } from '../state';
import type { TableModel } from './model';

export function summaryLine({ rowCount, sources, unreadBytes }: TableOverview, shownRows: number | undefined): string {
  const rows =
    shownRows === undefined || shownRows === rowCount
      ? countOf(rowCount, 'row')
      : `${shownRows.toLocaleString('en-US')} of ${countOf(rowCount, 'row')}`;
  const from =
    sources.length > 2
      ? countOf(sources.length, 'log')
      : sources.map((source) => source.split(/[\\/]/).at(-1)).join(' and ');
  return `${rows}${from ? ` from ${from}` : ''}${unreadBytes > 0 ? ` · reading, ${Math.ceil(unreadBytes / 2 ** 20)} MB to go` : ''}`;
}

export function drawNotices(section: Section, { overview, window }: TableModel): void {
  if (!overview) return;
  const { state: run, warnings, problem, abandoned, unreadBytes } = overview;
  const messages = [
    ...(problem && unreadBytes === 0 ? [problem] : []),
    ...(state.table.branch === null
      ? []
      : [`This branch was abandoned: ${abandoned[state.table.branch]}. A later one replaced it.`]),
    ...(window?.filterProblem ? [`The row filter is ignored. ${window.filterProblem}`] : []),
    ...warnings,
  ];
  section.show([run, messages], () => {
    const crash = element(
      'p',
      { class: 'notice crash', role: 'alert' },
      `The run ${stateLabel(run)} `,
      link('Show it in the log', () => send({ type: 'openCrash' })),
    );
    return [...(run.kind === 'crashed' ? [crash] : []), ...notices(messages)];
  });
}

export function drawHiddenColumns(section: Section, model: TableModel): void {
  const { hidden } = model.layout;
  section.show(hidden, () => {
    const reasons = [...new Set(hidden.map(({ reason }) => reason))].map((reason) => {
      const keys = hidden.filter((column) => column.reason === reason).map(({ key }) => key);
      return element(
        'div',
        {},
        element('span', { class: 'quiet' }, `${reason}:`),
        ...keys.map((key) => link(key, () => model.setHidden([key], false))),
      );
    });
    const showAll = link('Show all', () =>
      model.setHidden(
        hidden.map(({ key }) => key),
        false,
      ),
    );
    return [
      element(
        'div',
        {},
        'Click a column to show it again.',
        showAll,
        link('Reset columns', () => model.resetColumns()),
      ),
      ...reasons,
    ];
  });
}
