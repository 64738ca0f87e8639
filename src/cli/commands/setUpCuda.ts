import { Option, type Command } from 'commander';
import { resolve } from 'node:path';
import { createInterface } from 'node:readline/promises';
import { inputError } from '../../base/errors';
import { BUILDS } from '../../cuda/builds';
import { cudaFolder } from '../../cuda/findLibraries';
import { listCards } from '../../cuda/nvidiaSmi';
import { applySetUp, describePlan, planSetUp, removeSetUp } from '../../doctor/cuda/setUp';
import { adviseOn } from '../../doctor/cuda/setUpAdvice';
import { expandHome } from '../../files/folders';
import { requireScorer } from '../../jobs/local/installation';
import { collect } from '../flags/parsers';
import { note, showStatus, warn } from '../output/terminal';
import { printSetUp } from './doctor';

interface SetUpFlags {
  cuda?: string;
  from?: string[];
  indexUrl?: string;
  yes?: boolean;
  dryRun?: boolean;
  remove?: boolean;
}

async function requireConsent(signal: AbortSignal): Promise<void> {
  if (!process.stdin.isTTY) throw inputError('CUDA', 'the set-up needs your confirmation', 'Run this again with --yes');
  // Without a terminal of its own, readline leaves Ctrl+C to the usual handler.
  const lines = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  const ended = new Promise<string>((settle) => lines.once('close', () => settle('')));
  const answer = await Promise.race([lines.question('Continue? [y/N] ', { signal }), ended]).finally(() => {
    lines.close();
    signal.throwIfAborted();
  });
  if (!/^y(es)?$/i.test(answer.trim())) throw new Error('cancelled');
}

async function setUpCuda(flags: SetUpFlags, signal: AbortSignal): Promise<void> {
  const { cuda, from = [], indexUrl, yes, dryRun, remove } = flags;
  if (remove) {
    if (!dryRun) removeSetUp();
    return note(`${dryRun ? 'Would remove' : 'Removed'} ${cudaFolder()}.`);
  }
  requireScorer();
  const places = from.map((place) => resolve(expandHome(place)));
  const cards = await listCards();
  const askedFor = BUILDS.find(({ major }) => String(major) === cuda);
  const { build, reason, warnings, refusal } = adviseOn(cards, askedFor, ({ major }) => `pass --cuda ${major}`);
  const plan = planSetUp({ build, places, projects: [process.cwd()], indexUrl });
  if (refusal)
    throw inputError(
      'CUDA',
      refusal.cause,
      `${refusal.nextStep}. To set up CUDA anyway, for example for other machines, pass --cuda 13 or --cuda 12`,
    );
  [reason, ...describePlan(plan)].forEach(note);
  warnings.forEach(warn);
  if (dryRun) return;
  if (plan.bytes > 0 && plan.indexes.length === 0)
    throw inputError(
      'CUDA',
      'no package index is configured for pip or uv on this machine',
      'Pass --index-url, as you would to pip',
    );
  if (!yes) await requireConsent(signal);
  await applySetUp(plan, signal, (message, fraction) => showStatus(`${Math.floor(fraction * 100)}% ${message}`));
  note('The CUDA libraries are installed.');
  const works = await printSetUp({ device: 'cuda', format: 'table' }, signal);
  // A login node has no GPU to test the libraries on.
  if (!works && cards.length > 0) process.exitCode = 1;
}

export function addSetUpCudaCommand(program: Command, signal: AbortSignal): void {
  program
    .command('setup-cuda')
    .description('find the CUDA libraries on this machine, download any that are missing, and test them')
    .option(
      '--from <path>',
      'look first in this Python environment, CUDA toolkit, or folder of libraries or wheels; repeatable',
      collect,
    )
    .addOption(
      new Option(
        '--cuda <version>',
        "CUDA version to set up (default: the best one that this machine's driver and GPU support)",
      ).choices(BUILDS.map(({ major }) => String(major))),
    )
    .option('--index-url <url>', 'Python package index to download from (default: the index that pip or uv uses)')
    .option('--yes', 'do not ask for confirmation')
    .option('--dry-run', 'print what would be done, without changing anything')
    .option('--remove', 'delete the downloaded libraries and the links to libraries found on this machine')
    .action((flags: SetUpFlags) => setUpCuda(flags, signal));
}
