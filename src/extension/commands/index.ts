import * as vscode from 'vscode';
import { Cancelled } from '../../base/errors';
import type { Again } from '../../jobs/draft/subject';
import { requireScorer } from '../../jobs/local/installation';
import type { AnalysisRequest } from '../../protocol/inspect';
import type { ShownResult } from '../../protocol/page';
import { reportError } from '../notifications';
import { StartScreen } from '../panels/startScreen';
import { TextPage } from '../panels/textPage';
import { pick } from '../prompts/pick';
import { givenPaths, selectedPaths } from '../prompts/selection';
import type { Services } from '../services';
import { analyse } from './analyse';
import { attachLog } from './attachLog';
import { compareRuns } from './compareRuns';
import { copyAsCommand } from './copyAsCommand';
import { doctorCommands } from './doctor';
import { findingCommands } from './findRuns';
import { openRuns } from './openRun';
import { previewSet } from './previewSet';
import { SampleTour } from './sampleTour';
import { computeKl, score, scoreAgain, watchRuns } from './score';
import { showSamples } from './showSamples';

/** The Explorer and the views pass the clicked item and the whole selection; the Command Palette passes nothing. */
type Handler = (clicked: unknown, selection: unknown) => unknown;

/** These commands load no model, start no program and use no network, so they also work in Restricted Mode. */
function readingCommands(services: Services, tour: SampleTour): Record<string, Handler> {
  const { context, output, folders, logs, queueView } = services;
  const samples = new TextPage('runlens.samples');
  context.subscriptions.push(samples);
  return {
    ...findingCommands(services),
    'runlens.openRun': (...given) => openRuns(services, givenPaths(...given)),
    'runlens.openResult': (run, result) => void services.panels.open(run as string, 'kl', result as ShownResult),
    'runlens.compareRuns': (...given) => compareRuns(services, ...given),
    'runlens.attachLog': (clicked) => attachLog(services, givenPaths(clicked, undefined)),
    'runlens.showSamples': (clicked, wanted) => showSamples(samples, clicked, wanted),
    'runlens.addFolder': async () => folders.add(await selectedPaths('Folder of runs', undefined, undefined)),
    async 'runlens.removeFolder'() {
      const choices = folders.added.map((label) => ({ label }));
      const placeHolder =
        choices.length > 0 ? 'Folder to remove from the Runs view. No files are deleted.' : 'No folder has been added';
      await folders.remove((await pick(choices, { placeHolder })).label);
    },
    'runlens.refreshRuns': () => logs.ask('rescan'),
    'runlens.cancelJob': (clicked) => queueView.cancel(clicked),
    'runlens.showLog': () => output.show(),
    async 'runlens.getStarted'() {
      const open = (): unknown =>
        vscode.commands.executeCommand('workbench.action.openWalkthrough', `${context.extension.id}#start`);
      // The first call makes the editor list the extensions' walkthroughs, and in a new profile it opens its own.
      // That tab is closed, or it would keep the other walkthrough's title.
      await open();
      await vscode.commands.executeCommand('workbench.action.closeActiveEditor');
      await open();
    },
    'runlens.openManual': () =>
      vscode.commands.executeCommand(
        'markdown.showPreview',
        vscode.Uri.joinPath(context.extensionUri, 'docs/guide.md'),
      ),
    'runlens.sample.open': () => tour.open(),
    'runlens.sample.replay': () => tour.replay((error) => reportError(error, output)),
    'runlens.sample.compare': () => tour.compare(),
  };
}

/** The build without scoring refuses these before they ask their first question. */
function scoringCommands(services: Services, tour: SampleTour): Record<string, Handler> {
  const { jobs } = services;
  return {
    'runlens.computeKl': async (...given) => computeKl(services, await selectedPaths('Checkpoint to score', ...given)),
    'runlens.scorePairs': async (...given) =>
      score(services, 'reward', await selectedPaths('Reward model to score with', ...given)),
    'runlens.watchRun': async (...given) => watchRuns(services, await selectedPaths('Run to watch', ...given)),
    'runlens.analyse': (run, request) => analyse(jobs, run as string, request as AnalysisRequest),
    'runlens.scoreAgain': (run, again) => scoreAgain(services, run as string, again as Again),
    'runlens.startJob': () => StartScreen.pressActive(),
    'runlens.previewSet': (clicked) => previewSet(services, clicked),
    'runlens.sample.computeKl': () => tour.computeKl(),
  };
}

function otherCommands(services: Services): Record<string, Handler> {
  const { slurm } = services.jobs;
  return {
    ...doctorCommands(services.context, services.output),
    'runlens.copyAsCommand': (...given) => copyAsCommand(services, ...given),
    'runlens.slurm.cancel': (clicked) => slurm.cancel(clicked),
    'runlens.slurm.retry': (clicked) => slurm.retry(clicked),
    'runlens.slurm.remove': (clicked) => slurm.remove(clicked),
    'runlens.slurm.showLog': (clicked) => slurm.showLog(clicked),
    'runlens.slurm.showScript': (clicked) => slurm.showScript(clicked),
  };
}

const MANAGE = 'Manage Workspace Trust';

/** In Restricted Mode this explains why the command cannot run, and cancels it. */
function requireTrust(): void {
  if (vscode.workspace.isTrusted) return;
  const message = 'In Restricted Mode, RunLens only reads logs and saved results. Trust this workspace to continue.';
  void vscode.window
    .showWarningMessage(message, MANAGE)
    .then((choice) => choice && vscode.commands.executeCommand('workbench.trust.manage'));
  throw new Cancelled();
}

/** Every job starts with a command, so this is the one place that asks for trust. */
export function commandRunner(services: Services): (id: string, clicked: unknown, selection: unknown) => unknown {
  const tour = new SampleTour(services);
  const [reading, scoring, other] = [
    readingCommands(services, tour),
    scoringCommands(services, tour),
    otherCommands(services),
  ];
  return (id, ...given) => {
    if (id in reading) return reading[id](...given);
    requireTrust();
    if (id in other) return other[id](...given);
    requireScorer(services.context.asAbsolutePath('dist/scorer.js'));
    return scoring[id](...given);
  };
}
