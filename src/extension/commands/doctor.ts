/** "Check my set-up" and "Set up CUDA". */
import { resolve } from 'node:path';
import * as vscode from 'vscode';
import { tag, type Markup } from '../../base/markup';
import { BUILDS, type CudaBuild } from '../../cuda/builds';
import { sentencesOf } from '../../cuda/chooseBuild';
import { listCards } from '../../cuda/nvidiaSmi';
import { checkSetUp, type SetUpReport } from '../../doctor/checkSetUp';
import { applySetUp, describePlan, planSetUp, type SetUpPlan, type SetUpRequest } from '../../doctor/cuda/setUp';
import { adviseOn, reachOf } from '../../doctor/cuda/setUpAdvice';
import { adviceOf, lacksCudaLibraries, sectionsOf, verdictOf } from '../../doctor/wording';
import { expandHome } from '../../files/folders';
import { statOf } from '../../files/read';
import { requireScorer } from '../../jobs/local/installation';
import { answered, withCancellableProgress } from '../notifications';
import { notices, TextPage } from '../panels/textPage';
import { pick } from '../prompts/pick';

const SET_UP = 'Set up CUDA…';
const CHOOSE = 'Use another folder…';
const VERSION = 'Choose the version…';

/** Without a build, the machine's driver and card decide. */
type Request = Omit<SetUpRequest, 'build'> & { build?: CudaBuild };

/** A machine without a GPU driver may be a login node, so its advice is shown as information and not as a warning. */
function pageOf(report: SetUpReport): Markup[] {
  const advice = adviceOf(report, `"RunLens: ${SET_UP}"`);
  return [
    tag('h1', {}, verdictOf(report)),
    ...(report.ok && !report.cuda?.driver ? advice.map((text) => tag('p', {}, text)) : notices(advice)),
    ...sectionsOf(report).flatMap(({ title, rows }) => [
      tag('h2', {}, title),
      ...rows.map(([name, finding]) => tag('p', {}, tag('strong', {}, `${name}: `), finding)),
    ]),
  ];
}

function requestOfWorkspace(): Request {
  const projects = vscode.workspace.workspaceFolders?.map(({ uri }) => uri.fsPath) ?? [];
  const python = String(vscode.workspace.getConfiguration('python').get('defaultInterpreterPath') ?? '');
  const interpreter = resolve(projects[0] ?? '/', expandHome(python.replace('${workspaceFolder}', '.')));
  return {
    places: python.includes('/') && statOf(interpreter) ? [interpreter] : [],
    projects,
    indexUrl: String(vscode.workspace.getConfiguration('runlens').get('cuda.indexUrl') ?? '') || undefined,
  };
}

async function pickBuild(): Promise<CudaBuild> {
  const items = BUILDS.map((build) => ({ label: `CUDA ${build.major}`, detail: `Needs ${reachOf(build)}.`, build }));
  const options = {
    title: 'Set up CUDA',
    placeHolder: 'CUDA version for the machines that will score',
    ignoreFocusOut: true,
  };
  return (await pick(items, options)).build;
}

async function agreedPlan(request: Request): Promise<SetUpPlan> {
  const howToAsk = ({ major }: CudaBuild): string => `choose the version CUDA ${major}`;
  const { build, reason, warnings, refusal } = adviseOn(await listCards(), request.build, howToAsk);
  const plan = planSetUp({ ...request, build });
  const detail = refusal
    ? `${sentencesOf(refusal)} To set it up anyway, for example for other machines, choose the version.`
    : [reason, ...describePlan(plan), ...warnings].join('\n\n');
  const go = plan.bytes > 0 ? 'Download' : 'Use these';
  const answer = await answered(
    refusal
      ? vscode.window.showWarningMessage('CUDA cannot run on this machine.', { modal: true, detail }, VERSION)
      : vscode.window.showInformationMessage('Set up CUDA?', { modal: true, detail }, go, CHOOSE, VERSION),
  );
  if (answer === VERSION) return agreedPlan({ ...request, build: await pickBuild() });
  if (answer === CHOOSE) {
    const title = 'A Python environment, CUDA toolkit, or folder of libraries or wheels';
    const [folder] = await answered(
      vscode.window.showOpenDialog({ title, canSelectFolders: true, canSelectFiles: false }),
    );
    return agreedPlan({ ...request, places: [folder.fsPath, ...request.places] });
  }
  if (plan.bytes === 0 || plan.indexes.length > 0) return plan;
  const prompt = 'No package index is configured for pip or uv. Enter the URL of one';
  const indexUrl = await answered(vscode.window.showInputBox({ prompt, ignoreFocusOut: true }));
  return agreedPlan({ ...request, indexUrl });
}

export function doctorCommands(
  context: vscode.ExtensionContext,
  output: vscode.LogOutputChannel,
): Record<string, () => Promise<unknown>> {
  const script = context.asAbsolutePath('dist/scorer.js');
  const log = (text: string): void => output.info(text.trimEnd());
  const page = new TextPage('runlens.doctor');
  context.subscriptions.push(page);

  const check = async (): Promise<SetUpReport> => {
    const report = await withCancellableProgress('Checking the set-up', (onStep, signal) =>
      checkSetUp('auto', { script, signal, log }, onStep),
    );
    page.show('RunLens set-up', pageOf(report));
    return report;
  };

  return {
    async 'runlens.doctor'() {
      const report = await check();
      if (!report.cuda?.gpus.length || !lacksCudaLibraries(report)) return;
      void vscode.window
        .showInformationMessage("Some of CUDA's libraries are missing.", SET_UP)
        .then((choice) => choice && vscode.commands.executeCommand('runlens.setUpCuda'));
    },
    async 'runlens.setUpCuda'() {
      requireScorer(script);
      const plan = await agreedPlan(requestOfWorkspace());
      await withCancellableProgress('Setting up CUDA', (report, signal) => applySetUp(plan, signal, report));
      await check();
    },
  };
}
