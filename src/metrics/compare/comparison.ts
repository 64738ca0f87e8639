import { remarksOf } from '../alerts/alerts';
import { coarseStatus } from '../runStatus';
import { truncationNotes } from '../table/computedColumns';
import { TableWindows } from '../table/window';
import { AlignedRuns } from './alignedRuns';
import { usualAxes } from './charts/axes';
import { Charts } from './charts/charts';
import { setupChoices } from './chooseSetup';
import { diffConfigs } from './configDiff';
import { byRuns } from './report';
import { sideBySide } from './sideBySide';
import { summarize } from './summary/summary';
import { OBJECTIVE, type ComparisonView } from './view';

/** The charts, the table and the summary of aligned runs. */
export class Comparison extends AlignedRuns {
  readonly charts = new Charts(this);
  private table: TableWindows | undefined;

  get windows(): TableWindows {
    return (this.table ??= new TableWindows(sideBySide(this)));
  }

  view(): ComparisonView {
    const runs = this.runs.map(({ path, status, problem, warnings, config, table }, run) => ({
      path,
      name: this.names[run],
      label: this.labels[run],
      status: coarseStatus(status),
      statusDetail: status,
      problem,
      warnings: [
        ...warnings,
        ...config.warnings,
        ...(table.hasInferredSteps ? ['Some step numbers are missing from its log, so they were inferred.'] : []),
      ],
      alerts: this.alertsOf(run),
      objective: this.objectives[run].note,
      beta: this.objectives[run].beta,
      configFiles: config.files,
    }));
    const setups = setupChoices(this.runs.map(({ computedKl }) => computedKl));
    return {
      runs,
      baseline: this.baseline,
      metrics: this.metrics,
      summary: summarize(this),
      config: diffConfigs(this.runs.map(({ config }) => config)),
      groups: this.groups,
      axes: usualAxes(this),
      takesBeta:
        this.metric(OBJECTIVE) !== undefined ||
        this.roles.some(({ keys }) => keys.reward && (keys.klPerToken ?? keys.klPerSequence)),
      bareKl: this.metrics
        .filter(({ keys }) => keys.some((key, run) => key === this.roles[run].bareKl))
        .map(({ id }) => id),
      setups,
      setup: setups.find(({ id }) => id === this.computedKl.find(Boolean)?.setup) ?? null,
      notes: this.notes(),
    };
  }

  private notes(): string[] {
    const evalKeys = [...new Set(this.metric('evalScore')?.keys.filter((key) => key !== null))];
    const elsewhere = this.names.filter(
      (_, run) =>
        this.runs[run].computedKl.some(({ hasOnTask, checkpoints }) => hasOnTask && checkpoints.length > 0) &&
        !this.computedKl[run],
    );
    const ofResults = this.computedKl.map((computed) =>
      computed ? [...computed.notes, ...truncationNotes(computed)] : [],
    );
    const named = (texts: string[][]): string[] => (this.runs.length > 1 ? byRuns(this.names, texts) : texts.flat());
    return [
      ...named(this.runs.map(remarksOf)),
      evalKeys.length > 1 &&
        `The runs log their eval scores under different keys (${evalKeys.join(', ')}), so they may come from different datasets.`,
      elsewhere.length > 0 &&
        `The exact KL of ${elsewhere.join(', ')} is left out: it was computed on another reference or other sets.`,
      ...named(ofResults),
    ].filter((note) => note !== false);
  }
}
