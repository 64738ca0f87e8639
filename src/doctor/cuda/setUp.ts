/** Setting up CUDA: a plan that the user can consent to, and carrying it out. */
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf, inputError, InputError, messageOf } from '../../base/errors';
import { formatSize } from '../../base/format';
import { sumOf } from '../../base/lists';
import type { CudaBuild } from '../../cuda/builds';
import { platformHasCuda, type Component } from '../../cuda/components';
import {
  cudaFolder,
  downloadFolderOf,
  findLibraries,
  folderOf,
  rememberFolders,
  type Finding,
} from '../../cuda/findLibraries';
import { activeEnvironments, environmentOf, otherEnvironments } from '../../cuda/pythonEnvironments';
import { PARTIAL_SUFFIX, removeAbandoned } from '../../files/write';
import { fetchWheel } from './fetchWheel';
import { indexLabel, packageIndexes } from './packageIndex';
import { unpackWheel } from './unpackWheel';

const ABANDONED_AFTER_MS = 24 * 3600 * 1000;

export interface SetUpRequest {
  build: CudaBuild;
  /** Named by the user: Python environments, CUDA toolkits, or folders of libraries or wheels. */
  places: string[];
  /** Folders that may hold a Python environment. */
  projects: string[];
  indexUrl?: string;
}

interface Step extends Finding {
  component: Component;
  /** For a missing component: its wheel, if that is already on this machine. */
  wheelFile?: string;
}

export interface SetUpPlan {
  steps: Step[];
  /** Libraries that few jobs need, and that were found. */
  extras: Finding[];
  /** How much is downloaded. */
  bytes: number;
  indexes: URL[];
}

/** Reads folders only: nothing is written, loaded or asked of the network. */
export function planSetUp({ build, places, projects, indexUrl }: SetUpRequest): SetUpPlan {
  if (!platformHasCuda())
    throw inputError('CUDA', 'ONNX Runtime supports it only on Linux x64', 'Use the device "auto", which tries WebGPU');
  const absent = places.find((place) => !existsSync(place));
  if (absent)
    throw inputError(absent, 'there is no such folder', 'Choose a Python environment or a folder of libraries');
  const others = otherEnvironments(projects);
  const findings = findLibraries(build, places, others);
  const steps = build.components.map((component): Step => {
    const folder = folderOf(component, findings);
    const wheels = folder ? [] : places.map((place) => join(place, component.wheel.file));
    return { component, folder, wheelFile: wheels.find(existsSync) };
  });
  const extras = findings.filter(({ component, folder }) => folder && build.extras.includes(component));
  const bytes = steps
    .filter(({ folder, wheelFile }) => !folder && !wheelFile)
    .reduce((total, { component }) => total + component.wheel.bytes, 0);
  const environments = [...activeEnvironments(), ...places.map(environmentOf), ...others];
  return { steps, extras, bytes, indexes: bytes > 0 ? packageIndexes(indexUrl, environments) : [] };
}

/** Describes the plan for the user's consent, with one line per component. */
export function describePlan({ steps, extras, bytes, indexes }: SetUpPlan): string[] {
  const lines = steps.map(({ component: { name, wheel }, folder, wheelFile }) => {
    if (folder) return `${name}: use ${folder}`;
    if (wheelFile) return `${name}: unpack ${wheelFile}`;
    return `${name}: download ${wheel.project} ${wheel.version} (${formatSize(wheel.bytes)})`;
  });
  lines.push(...extras.map(({ component, folder }) => `${component.name}: use ${folder}`));
  if (bytes === 0) return lines;
  const source = indexes.length > 0 ? ` from ${indexes.map(indexLabel).join(' or ')}` : '';
  return [
    ...lines,
    `That downloads ${formatSize(bytes)}${source} into ${cudaFolder()}. Each file is checked against a pinned SHA-256, and comes under its publisher's licence.`,
  ];
}

/** Unpacks in a scratch folder, so that the component's folder appears whole or not at all. */
async function install(
  component: Component,
  wheelIn: (scratch: string) => Promise<string>,
  signal: AbortSignal,
): Promise<string> {
  const folder = downloadFolderOf(component.wheel);
  const scratch = mkdtempSync(`${folder}${PARTIAL_SUFFIX}-`);
  try {
    const unpacked = join(scratch, 'libraries');
    mkdirSync(unpacked);
    await unpackWheel(component, await wheelIn(scratch), unpacked, signal);
    rmSync(folder, { recursive: true, force: true });
    renameSync(unpacked, folder);
    return folder;
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** What was finished or downloaded before a failure or a cancellation is kept, and the next set-up uses it. */
export async function applySetUp(
  { steps, extras, indexes }: SetUpPlan,
  signal: AbortSignal,
  report: (message: string, fraction: number) => void,
): Promise<void> {
  const total = sumOf(steps, ({ component, folder }) => (folder ? 0 : component.wheel.bytes));
  let done = 0;
  const obtain = async ({ component: { name, wheel }, wheelFile }: Step, scratch: string): Promise<string> => {
    const file = wheelFile ?? join(scratch, wheel.file);
    let arrived = 0;
    const tell = (message: string): void => report(`${name}: ${message}`, (done + arrived) / total);
    const onProgress = (bytes: number): void => tell(`${formatSize((arrived = bytes))} of ${formatSize(wheel.bytes)}`);
    // The unfinished file lies outside the scratch folder, so that the next set-up goes on with it.
    const stem = join(cudaFolder(), wheel.file);
    if (!wheelFile) await fetchWheel(wheel, indexes, { file, stem, signal, onProgress, onWait: tell });
    report(`${name}: checking and unpacking`, (done += wheel.bytes) / total);
    return file;
  };
  try {
    mkdirSync(cudaFolder(), { recursive: true });
    removeAbandoned(cudaFolder(), ABANDONED_AFTER_MS);
    const findings: Finding[] = [];
    for (const step of steps) {
      const folder = step.folder ?? (await install(step.component, (scratch) => obtain(step, scratch), signal));
      findings.push({ component: step.component, folder });
    }
    rememberFolders([...findings, ...extras]);
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof InputError || !codeOf(error)) throw error;
    const cause = `CUDA's libraries cannot be written there (${messageOf(error)})`;
    throw inputError(cudaFolder(), cause, 'Free some disk space, or set RUNLENS_DATA to another folder');
  }
}

/** Deletes what was downloaded and forgets what was found. */
export function removeSetUp(): void {
  rmSync(cudaFolder(), { recursive: true, force: true });
}
