import { withoutNoise } from '../../src/metrics/table';
import { countOf } from '../../src/protocol/labels';
import type { MetricsView } from '../../src/protocol/view';
import { element, notices } from '../dom';
import { remember, state } from '../state';
import { StepTable } from '../table/stepTable';
import { checkbox } from '../ui/controls';

export class MetricsPage {
  private readonly table = new StepTable();
  private readonly header = element('div');
  readonly element = element('section', { class: 'metrics' }, this.header, this.table.element);

  show(view: MetricsView): void {
    this.table.element.hidden = !view.table;
    if (!view.table) return this.header.replaceChildren(...notices([view.problem]));
    const { table, source, warnings } = view;
    const clean = withoutNoise(table);
    const draw = (): void => this.table.show(state.showNoise ? table : clean);
    const toggle = checkbox(
      `Show ${countOf(table.columns.length - clean.columns.length, 'column')} of noise`,
      state.showNoise,
      (showNoise) => {
        remember({ showNoise });
        draw();
      },
    );
    const origin = element('span', { class: 'quiet' }, `${countOf(table.rows.length, 'logged step')}, from ${source}`);
    this.header.replaceChildren(...notices(warnings), element('div', { class: 'controls' }, toggle, origin));
    draw();
  }
}
