import * as vscode from 'vscode';
import { ALERT_TITLES, type Alert } from '../../metrics/alerts/alert';
import { alertLine } from '../../metrics/compare/report';
import type { RunSummary } from '../../protocol/worker';
import { plain, reportError } from '../notifications';
import type { PanelServices } from '../panels/page';
import type { RunPanels } from '../panels/runPanels';

const MEMORY_KEY = 'alertsTold';
const MOST_REMEMBERED = 2000;
const [SHOW, SILENCE_RUN, SILENCE_KIND] = ['Show chart', 'Silence this run', 'Silence this kind of alert'];

const settings = (): vscode.WorkspaceConfiguration => vscode.workspace.getConfiguration('runlens.alerts');

function silencedKinds(): unknown[] {
  const kinds = settings().get('silence');
  return Array.isArray(kinds) ? kinds : [];
}

/** Tells of a training run's alerts: at most once a run and kind, also across restarts. */
export function notifyOfAlerts({ logs, memory, output }: PanelServices, panels: RunPanels): vscode.Disposable {
  const told = new Set(memory.get<string[]>(MEMORY_KEY, []));
  const markTold = (run: string, kinds: string[]): void => {
    for (const kind of kinds) told.add(`${kind} ${run}`);
    void memory.update(MEMORY_KEY, [...told].slice(-MOST_REMEMBERED));
  };

  const tell = async ({ path, name }: RunSummary, alert: Alert): Promise<void> => {
    markTold(path, [alert.kind]);
    const choice = await vscode.window.showWarningMessage(
      plain(alertLine(name, alert)),
      SHOW,
      SILENCE_RUN,
      SILENCE_KIND,
    );
    if (choice === SHOW) panels.open(path, 'charts').link.reveal(alert.key, alert.step);
    if (choice === SILENCE_RUN) markTold(path, Object.keys(ALERT_TITLES));
    if (choice === SILENCE_KIND) {
      const inWorkspace = settings().inspect('silence')?.workspaceValue !== undefined;
      await settings().update('silence', [...new Set([...silencedKinds(), alert.kind])], !inWorkspace);
    }
  };

  return logs.onEvent((event) => {
    if (event.type !== 'runs' || settings().get('notify') === false) return;
    for (const run of event.runs) {
      for (const alert of run.alerts) {
        if (told.has(`${alert.kind} ${run.path}`) || silencedKinds().includes(alert.kind)) continue;
        tell(run, alert).catch((error) => reportError(error, output));
      }
    }
  });
}
