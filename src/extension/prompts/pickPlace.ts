import { basename } from 'node:path';
import * as vscode from 'vscode';
import { Cancelled } from '../../base/errors';
import { runOf } from '../../checkpoints/runFolder';
import type { DeviceChoice } from '../../jobs/local/chooseDevice';
import { freeMemoryLabel, idleGpus, listGpus, type Gpu } from '../../jobs/local/gpus';
import type { Placement, ScoringRequest } from '../../jobs/request';
import { DEVICE_LABELS } from '../../results/result';
import { offersSlurm, slurmResources } from '../settings';
import { pick, pickMany, type Choice } from './pick';
import { ACTIONS } from './selection';

export type Place = Placement | 'slurm' | 'clipboard';
type Item = Choice & { place?: Place | 'some GPUs' };

const idsOf = (gpus: Gpu[]): string[] => gpus.map(({ id }) => id);
const factsOf = (gpu: Gpu): string => [gpu.name, freeMemoryLabel(gpu)].filter(Boolean).join(' · ');

function slurmItem(): Item {
  const detail = 'One task per checkpoint. The job keeps running if you close this window.';
  return { icon: 'server-process', label: 'Run on Slurm', description: slurmResources(), detail, place: 'slurm' };
}

function hereItems(device: DeviceChoice, gpus: Gpu[], checkpoints: number): Item[] {
  const usual = idleGpus(gpus).slice(0, checkpoints);
  const where =
    gpus.length === 1 ? factsOf(gpus[0]) : `on GPU${usual.length > 1 ? 's' : ''} ${idsOf(usual).sort().join(', ')}`;
  const noGpu = device === 'auto' ? 'no NVIDIA GPU is visible' : `on ${DEVICE_LABELS[device]}`;
  const here = { icon: 'play', label: 'Run here', description: gpus.length > 0 ? where : noGpu, place: { device } };
  if (gpus.length < 2) return [here];
  const several: Item[] = [
    { icon: 'layers', label: `All ${gpus.length} GPUs`, place: { device, gpus: 'all' } },
    { icon: 'checklist', label: 'Some GPUs…', place: 'some GPUs' },
  ];
  return [
    { ...here, detail: 'Uses the idle GPUs, or else the one with the most free memory.' },
    ...(checkpoints > 1 ? several : []),
    ...gpus.map((gpu) => ({
      icon: 'chip',
      label: `GPU ${gpu.id}`,
      description: factsOf(gpu),
      place: { device, gpus: [gpu.id] },
    })),
  ];
}

async function pickGpus(gpus: Gpu[], title: string): Promise<string[]> {
  const idle = idleGpus(gpus);
  const items = gpus.map((gpu) => ({
    label: `GPU ${gpu.id}`,
    description: factsOf(gpu),
    picked: idle.includes(gpu),
    gpu,
  }));
  const options = {
    title,
    placeHolder: 'GPUs to distribute the checkpoints over',
    ignoreFocusOut: true,
  };
  const picked = await pickMany(items, options);
  if (picked.length === 0) throw new Cancelled();
  return idsOf(picked.map(({ gpu }) => gpu));
}

/** Asks only where there is a choice: with Slurm, or with several GPUs. */
export async function pickPlace({ kind, checkpoints, device }: ScoringRequest): Promise<Place> {
  const gpus = device === 'auto' || device === 'cuda' ? await listGpus() : [];
  const slurm = offersSlurm() ? [slurmItem()] : [];
  if (slurm.length === 0 && gpus.length < 2) return { device };
  const here = hereItems(device, gpus, checkpoints.length);
  const items: Item[] = [
    // A machine with Slurm and no GPU is a login node.
    ...(gpus.length > 0 ? [...here, ...slurm] : [...slurm, ...here]),
    { label: '', kind: vscode.QuickPickItemKind.Separator },
    {
      icon: 'terminal',
      label: 'Copy as command',
      description: 'for a terminal or another scheduler',
      place: 'clipboard',
    },
  ];
  const title = `${ACTIONS[kind]}: ${basename(runOf(checkpoints[0]))}`;
  const options = { title, placeHolder: 'Where to run', ignoreFocusOut: true };
  const { place = { device } } = await pick(items, options);
  return place === 'some GPUs' ? { device, gpus: await pickGpus(gpus, title) } : place;
}
