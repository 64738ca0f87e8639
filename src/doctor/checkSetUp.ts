/** "Check my set-up": what this machine can score on, and what it lacks. It uses no network. */
import { mkdirSync, mkdtempSync, rmdirSync, statfsSync } from 'node:fs';
import { join } from 'node:path';
import { version } from '../../package.json';
import { messageOf } from '../base/errors';
import { platformHasCuda, RUNTIME_VERSION } from '../cuda/components';
import { listCards } from '../cuda/nvidiaSmi';
import { visibleGpus } from '../cuda/visibleGpus';
import { cacheFolder, dataFolder } from '../files/folders';
import { gpusOn, type DeviceChoice } from '../jobs/local/chooseDevice';
import { automaticDevice, type JobOptions } from '../jobs/local/client';
import { chooseGpus, type Gpu } from '../jobs/local/gpus';
import { PLATFORM } from '../jobs/local/installation';
import { hasSlurm } from '../jobs/slurm/commands';
import { DEVICE_LABELS, type DeviceName } from '../results/result';
import { cudaFacts, type CudaFacts } from './cuda/facts';
import { againstCpu, againstPyTorch, scoreSample, type Verdict } from './testDevice';

export type DeviceTest = { device: DeviceName; gpu?: string } & (Verdict | { state: 'skipped'; problem: string });

export type FolderFacts = { use: string; path: string } & ({ freeBytes: number } | { problem: string });

export interface SetUpReport {
  /** False if the CPU or a device that was asked for fails, a device is wrong, or a folder cannot be written. */
  ok: boolean;
  version: string;
  runtime: string;
  node: string;
  platform: string;
  devices: DeviceTest[];
  /** The device that "auto" chooses. Null if a device was named, or none works. */
  automatic: { device: DeviceName; reason: string } | null;
  /** Null on a platform without CUDA. */
  cuda: CudaFacts | null;
  folders: FolderFacts[];
  slurm: boolean;
}

function folderFacts(use: string, path: string): FolderFacts {
  try {
    mkdirSync(path, { recursive: true });
    rmdirSync(mkdtempSync(join(path, 'check-')));
    const { bavail, bsize } = statfsSync(path);
    return { use, path, freeBytes: bavail * bsize };
  } catch (error) {
    return { use, path, problem: messageOf(error) };
  }
}

async function testDevices(
  devices: DeviceName[],
  cards: Gpu[],
  options: JobOptions,
  onStep: (message: string) => void,
): Promise<DeviceTest[]> {
  // Even a tiny job takes some hundred MB of a card, which a training job may need.
  const chosen = devices.includes('cuda') ? chooseGpus(cards, options.gpus) : [];
  const score = (device: DeviceName, gpu?: string): Promise<number[] | Verdict> => {
    onStep(`Testing ${DEVICE_LABELS[device]}${gpu ? ` on GPU ${gpu}` : ''}`);
    return scoreSample(device, { ...options, gpus: gpu ? [gpu] : undefined });
  };
  const cpu = await score('cpu');
  if (!Array.isArray(cpu)) return [{ device: 'cpu', ...cpu }];
  const tests: DeviceTest[] = [{ device: 'cpu', ...againstPyTorch(cpu) }];
  for (const device of devices) {
    for (const card of device === 'cuda' && cards.length > 0 ? cards : [undefined]) {
      const gpu = card?.id;
      if (card && !chosen.includes(card)) {
        tests.push({
          device,
          gpu,
          state: 'skipped',
          problem: options.gpus ? 'it was not among the selected GPUs' : 'it may be busy',
        });
        continue;
      }
      const scores = await score(device, gpu);
      tests.push({ device, gpu, ...(Array.isArray(scores) ? againstCpu(scores, cpu) : scores) });
    }
  }
  return tests;
}

/** With "auto" it tests every device of this platform, and otherwise the CPU and the one that is named. */
export async function checkSetUp(
  choice: DeviceChoice,
  options: JobOptions,
  onStep: (message: string) => void,
): Promise<SetUpReport> {
  const cards = platformHasCuda() ? await listCards() : [];
  const wanted = choice === 'auto' ? gpusOn(process.platform) : choice === 'cpu' ? [] : [choice];
  const devices = await testDevices(wanted, visibleGpus(cards, process.env), options, onStep);
  const folders = [folderFacts('cache', cacheFolder()), folderFacts('data', dataFolder())];
  const failed = ({ device, state }: DeviceTest): boolean =>
    state === 'wrong' || (state === 'unavailable' && (device === 'cpu' || device === choice));
  const cudaFails = devices.some(({ device, state }) => device === 'cuda' && state === 'unavailable');
  return {
    ok: !devices.some(failed) && folders.every((folder) => 'freeBytes' in folder),
    version,
    runtime: RUNTIME_VERSION,
    node: process.versions.node,
    platform: PLATFORM,
    devices,
    automatic: choice === 'auto' && devices[0].state === 'works' ? await automaticDevice(options) : null,
    cuda: platformHasCuda() ? cudaFacts(cards, cudaFails) : null,
    folders,
    slurm: hasSlurm(),
  };
}
