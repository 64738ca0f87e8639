import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, closeSync, mkdirSync, openSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as vscode from 'vscode';
import { resourcesInUse } from './resources';

const [ROWS_A_SECOND, METRICS] = [250, 20];
const SAMPLES = 5;
const SHOWN_FOR_MS = 4000;
const ROUNDS_BETWEEN_JOBS = 8;
/** Longer than any cache of the log worker is kept. */
const SETTLE_MS = 65_000;

/** A stand-in for verl, which keeps its pace by the clock. */
const TRAINER = `
  const names = ['critic/score/mean', 'actor/kl_loss', 'actor/entropy', 'actor/pg_loss'];
  while (names.length < ${METRICS}) names.push('actor/metric_' + names.length);
  const started = Date.now();
  let step = 1;
  setInterval(() => {
    let text = '';
    for (; step <= ((Date.now() - started) * ${ROWS_A_SECOND}) / 1000; step++)
      text += 'step:' + step + names.map((name) => ' - ' + name + ':' + Math.random().toFixed(3)).join('') + '\\n';
    process.stdout.write(text);
  }, 50);`;

const { executeCommand } = vscode.commands;
const workspace = vscode.workspace.workspaceFolders[0].uri.fsPath;
const at = (path) => vscode.Uri.file(join(workspace, path));

async function openAndClose(run, withJob) {
  await executeCommand('runlens.openRun', at(run));
  await sleep(SHOWN_FOR_MS);
  await executeCommand('runlens.compareRuns', at(run), [at(run), at('grpo-beta-0')]);
  await sleep(SHOWN_FOR_MS);
  if (withJob) {
    const [{ path }] = (await executeCommand('runlens.sample.computeKl')) as { path: string }[];
    // Or the next job would find nothing to do.
    rmSync(join(path, '../.runlens/kl'), { recursive: true });
  }
  await executeCommand('workbench.action.closeAllEditors');
}

async function lastStepRead() {
  const options = { input: {}, toolInvocationToken: undefined };
  const [part] = (await vscode.lm.invokeTool('runlens_run_summary', options)).content as { value: string }[];
  return JSON.parse(part.value).runs.find(({ run }) => run === 'live').lastStep;
}

async function soak(milliseconds) {
  await executeCommand('runlens.runs.focus');
  await openAndClose('grpo-beta-0.2', true);
  await sleep(SHOWN_FOR_MS);
  const before = await resourcesInUse(workspace);

  const log = join(workspace, 'live/train.log');
  mkdirSync(join(workspace, 'live/global_step_1'), { recursive: true });
  const output = openSync(log, 'a');
  const trainer = spawn(process.execPath, ['-e', TRAINER], {
    env: { ELECTRON_RUN_AS_NODE: '1' },
    stdio: ['ignore', output, 'inherit'],
  });
  closeSync(output);
  const [started, during] = [Date.now(), []];
  let rounds = 0;
  try {
    while (during.length < SAMPLES) {
      await openAndClose('live', ++rounds % ROUNDS_BETWEEN_JOBS === 0);
      if (Date.now() - started < ((during.length + 1) * milliseconds) / SAMPLES) continue;
      const seconds = (Date.now() - started) / 1000;
      const rows = await lastStepRead();
      const secondsBehind = Number(Math.max(0, seconds - rows / ROWS_A_SECOND).toFixed(1));
      const { hostMb, workerMb } = await resourcesInUse(workspace);
      during.push({ seconds: Math.round(seconds), rows, values: rows * METRICS, secondsBehind, hostMb, workerMb });
    }
  } finally {
    trainer.kill();
    await once(trainer, 'exit');
  }
  appendFileSync(log, '\nTraceback (most recent call last):\n  File "train.py", line 1\nRuntimeError: the end\n');
  await sleep(SETTLE_MS);
  return { rounds, during, before, after: await resourcesInUse(workspace) };
}

/** Called by VS Code. */
export async function run() {
  const report = await soak(Number(process.env.RUNLENS_SOAK_MINUTES) * 60_000).catch(({ stack }) => ({ error: stack }));
  writeFileSync(process.env.RUNLENS_TEST_REPORT, JSON.stringify(report));
}
