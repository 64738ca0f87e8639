import { countOf, formatNumber, formatPercent } from '../../../src/base/format';
import { ATTRIBUTION_NOTE, type AttributionSummary } from '../../../src/results/analyses/attribution';
import { partLabel } from '../../../src/results/analyses/result';
import { ofRole } from '../../../src/results/kl/difference';
import { intervalLabel, measureName, NO_INTERVAL, unitLabel } from '../../../src/results/kl/labels';
import { ROLES, type Role } from '../../../src/results/kl/result';
import { DEVICE_LABELS } from '../../../src/results/result';
import type { KlCheckpoint, ResultsView } from '../../../src/results/view';
import { IntervalChart, type IntervalChartData } from '../../charts/intervalChart';
import { element, link, notices } from '../../dom';
import { asker } from '../../requests';
import { button } from '../../ui/controls';
import { figure, folded, plainTable, quiet, titled } from '../../ui/parts';
import { analyse, subjectOf, whyNoAnalysis, type KlTab } from './klTab';
import type { WeightsMap } from './weightsMap';

function chartOf({ parts, formula, per }: AttributionSummary, role: Role): IntervalChartData {
  const points = parts.flatMap((part) =>
    [ofRole(part, role) ?? []].flat().map(({ drop, interval, share }) => ({
      x: partLabel(part),
      y: drop,
      interval,
      tooltip: [
        `drop: ${formatNumber(drop)} ${unitLabel(per)}`,
        `95% interval: ${intervalLabel(interval)}`,
        ...(share === null ? [] : [`${formatPercent(share)} of the total`]),
      ],
    })),
  );
  return {
    kind: 'bar',
    categories: parts.map(partLabel),
    xTitle: '',
    yTitle: `drop in ${measureName(formula)}, ${unitLabel(per)}`,
    logScale: false,
    series: [{ label: role, colour: `--${role}`, secondary: role === 'off-task', points }],
    description: `The ${role} drop with each part restored. The table "Drops" has the numbers.`,
  };
}

function dropsTable({ parts }: AttributionSummary, roles: Role[]): HTMLElement {
  const rows = parts.map((part) => [
    partLabel(part),
    ...roles.flatMap((role) => {
      const { drop = 0, interval = null, share = null } = ofRole(part, role) ?? {};
      return [drop, part.unchanged ? 'same weights' : (interval ?? NO_INTERVAL), formatPercent(share)];
    }),
  ]);
  return plainTable(
    'Drops',
    ['restored', ...roles.flatMap((role) => [`${role} drop`, '95% interval', 'of the total'])],
    rows,
    1,
  );
}

/** Shows which parts of the model the KL comes from, and which weights changed. */
export class LayersTab implements KlTab {
  readonly element = element('div');
  private readonly body = element('div');
  private readonly attribution = titled(
    'Where the KL comes from',
    this.body,
    folded('How to read this', quiet(ATTRIBUTION_NOTE)),
  );
  private readonly charts = ROLES.map(() => new IntervalChart());
  private readonly ask = asker('attribution', this.body);

  constructor(private readonly weights: WeightsMap) {}

  show(shown: KlCheckpoint, view: ResultsView<KlCheckpoint>): void {
    const obstacle = whyNoAnalysis(shown, view);
    if (this.weights.element.parentElement !== this.element)
      this.element.replaceChildren(this.attribution, this.weights.element);
    this.weights.show(shown.path, shown.reference);
    const subject = subjectOf(shown);
    const start = (halves: boolean) => (): void => analyse({ kind: 'attribution', subject, halves });
    this.ask([subject], (summary) => {
      const halves = link('Split each block into attention and MLP', start(true));
      if (!summary && obstacle) return this.body.replaceChildren(quiet(obstacle));
      if (!summary) {
        const cost = quiet(
          'RunLens restores each block to the reference’s weights in turn, and measures how far the KL drops on a few samples of each set.',
        );
        return this.body.replaceChildren(
          cost,
          element('div', { class: 'controls' }, button('Attribute KL to layers', start(false)), halves),
        );
      }
      const { whole, formula, per, device, complete, parts } = summary;
      const roles = ROLES.filter((role) => ofRole(whole, role));
      const totals = roles.map(
        (role) =>
          `${role} ${formatNumber(Number(ofRole(whole, role)?.mean))} on ${countOf(Number(ofRole(whole, role)?.samples), 'sample')}`,
      );
      const hasHalves = parts.some(({ kind }) => kind === 'mlp');
      this.body.replaceChildren(
        ...notices(
          complete ? [] : ['Some layers have not been measured yet. If the job has stopped, you can continue it.'],
        ),
        element(
          'p',
          {},
          `With no layer restored, ${measureName(formula)} in ${unitLabel(per)} is ${totals.join(' and ')}, on ${DEVICE_LABELS[device]}.`,
        ),
        element(
          'div',
          { class: 'charts' },
          ...roles.map((role, at) => figure(`Drop in ${role} KL when a layer is restored`, this.charts[at])),
        ),
        dropsTable(summary, roles),
        element(
          'p',
          { class: 'controls', ...(obstacle && { hidden: '' }) },
          link(complete ? 'Run again' : 'Continue', start(hasHalves)),
          ...(hasHalves ? [] : [halves]),
        ),
      );
      roles.forEach((role, at) => this.charts[at].draw(chartOf(summary, role)));
    });
  }
}
