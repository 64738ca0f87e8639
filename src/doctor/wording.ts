/** A set-up report in words, the same for the terminal and the editor. */
import { formatSize } from '../base/format';
import { DEVICE_LABELS } from '../results/result';
import type { DeviceTest, FolderFacts, SetUpReport } from './checkSetUp';
import type { CudaFacts } from './cuda/facts';

export interface Section {
  title: string;
  rows: [name: string, finding: string][];
}

const STATES = { wrong: 'GIVES WRONG NUMBERS', unavailable: 'cannot be used', skipped: 'not tested' };
const FOLDER_VARIABLES: Record<string, string> = { cache: 'RUNLENS_CACHE', data: 'RUNLENS_DATA' };

const nameOf = ({ device, gpu }: DeviceTest): string => DEVICE_LABELS[device] + (gpu ? `, GPU ${gpu}` : '');

function deviceRow(test: DeviceTest): [string, string] {
  if (test.state !== 'works') return [nameOf(test), `${STATES[test.state]}: ${test.problem}`];
  const peer = test.device === 'cpu' ? 'PyTorch' : 'the CPU';
  return [nameOf(test), `works: its KL is within ${test.difference.toExponential(1)} nats per token of ${peer}`];
}

function cudaRows({ driver, major, runtime, gpus, libraries }: CudaFacts): Section['rows'] {
  return [
    ['NVIDIA driver', driver ?? 'not found'],
    ...gpus.map(({ id, name, memory, capability }): [string, string] => [
      `GPU ${id}`,
      `${name}, ${capability ? `compute capability ${capability}, ` : ''}${memory}`,
    ]),
    ['Build', `CUDA ${major} with ONNX Runtime ${runtime}`],
    ...libraries.map(({ name, folder, required }): [string, string] => [
      name,
      folder ?? (required ? 'not found' : 'not found; only an ONNX export of your own may need it'),
    ]),
  ];
}

const missingFrom = (cuda: CudaFacts | null): string[] =>
  cuda?.libraries.flatMap(({ name, folder, required }) => (required && !folder ? name : [])) ?? [];

function folderRow(folder: FolderFacts): [string, string] {
  const state = 'problem' in folder ? `cannot be written: ${folder.problem}` : `${formatSize(folder.freeBytes)} free`;
  return [`Folder for ${folder.use}`, `${folder.path} (${state})`];
}

/** Without an NVIDIA GPU, CUDA's libraries matter only on a cluster's login node, or if CUDA was asked for. */
const mayUseCuda = ({ cuda, slurm, ok }: SetUpReport): boolean =>
  cuda !== null && (cuda.driver !== null || cuda.gpus.length > 0 || slurm || !ok);

export function sectionsOf(report: SetUpReport): Section[] {
  const { automatic, cuda } = report;
  const hasNoCuda = cuda !== null && !mayUseCuda(report);
  const devices = report.devices.map((test): [string, string] =>
    hasNoCuda && test.device === 'cuda' && test.state !== 'works'
      ? [nameOf(test), 'no NVIDIA GPU was found']
      : deviceRow(test),
  );
  const reason = hasNoCuda && automatic?.device === 'cpu' ? '' : ` (${automatic?.reason})`;
  if (automatic) devices.push(['Automatic choice', DEVICE_LABELS[automatic.device] + reason]);
  return [
    { title: 'Devices', rows: devices },
    ...(cuda && mayUseCuda(report) ? [{ title: 'CUDA', rows: cudaRows(cuda) }] : []),
    {
      title: 'This machine',
      rows: [
        ['RunLens', `${report.version} on ${report.platform}, Node ${report.node}, for ONNX Runtime ${report.runtime}`],
        ...report.folders.map(folderRow),
        ['Slurm', report.slurm ? 'sbatch was found' : 'not found'],
      ],
    },
  ];
}

/** Whether setting up CUDA would add something that this machine, or its cluster, may have a use for. */
export function lacksCudaLibraries({ cuda, devices, slurm }: SetUpReport): boolean {
  const fails = devices.some(({ device, state }) => device === 'cuda' && state === 'unavailable');
  if (!cuda || !fails || missingFrom(cuda).length === 0) return false;
  if (cuda.driver === null) return cuda.gpus.length > 0 || slurm;
  return !cuda.driverProblem && (cuda.gpus.length === 0 || cuda.gpus.some(({ problem }) => !problem));
}

/** What to do next. `setUpCommand` is how this front end calls setting up CUDA. */
export function adviceOf(report: SetUpReport, setUpCommand: string): string[] {
  const { cuda, devices, folders } = report;
  const cudaFails = devices.some(({ device, state }) => device === 'cuda' && state === 'unavailable');
  const obstacles =
    cuda && cudaFails && mayUseCuda(report) ? [cuda.driverProblem, ...cuda.gpus.map(({ problem }) => problem)] : [];
  return [
    ...devices.flatMap((test) => (test.state === 'wrong' ? `Do not score on ${nameOf(test)}.` : [])),
    ...new Set(obstacles.flatMap((obstacle) => obstacle ?? [])),
    ...(lacksCudaLibraries(report)
      ? [`To use CUDA, run ${setUpCommand}. These libraries are missing: ${missingFrom(cuda).join(', ')}.`]
      : []),
    ...folders.flatMap((folder) =>
      'problem' in folder ? `Set ${FOLDER_VARIABLES[folder.use]} to a folder that you can write to.` : [],
    ),
  ];
}

export function verdictOf({ ok, devices }: SetUpReport): string {
  const working = [
    ...new Set(devices.flatMap(({ device, state }) => (state === 'works' ? DEVICE_LABELS[device] : []))),
  ];
  const usable = working.length > 0 ? `Scoring works on: ${working.join(', ')}.` : 'Nothing can be scored here.';
  return ok ? usable : `Something is wrong. ${usable}`;
}
