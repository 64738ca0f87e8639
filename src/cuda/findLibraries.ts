/** Where on this machine CUDA's libraries are. */
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { dataFolder } from '../files/folders';
import { namesIn, readOptionalJsonObject } from '../files/read';
import { writeAtomically } from '../files/write';
import { COMPONENTS, CUDA_MAJOR, CUDNN, PROVIDER, RUNTIME_VERSION, type Component, type Wheel } from './components';
import {
  activeEnvironments,
  environmentOf,
  foldersInVariable,
  sitePackagesOf,
  textIfThere,
} from './pythonEnvironments';

/** Places that are searched before all others. Slurm scripts set it. */
export const SEARCH_VARIABLE = 'RUNLENS_CUDA_PATH';
const SYSTEM_FOLDERS = [`/usr/local/cuda-${CUDA_MAJOR}`, '/usr/local/cuda', '/usr/lib/x86_64-linux-gnu'];

export interface Finding {
  component: Component;
  /** Undefined where it is missing. */
  folder: string | undefined;
}

export const cudaFolder = (): string => join(dataFolder(), 'cuda');
export const downloadFolderOf = ({ project, version }: Wheel): string => join(cudaFolder(), `${project}-${version}`);
const rememberedFile = (): string => join(cudaFolder(), 'folders.json');

function rememberedFolders(): string[] {
  try {
    const { folders } = readOptionalJsonObject(rememberedFile());
    return Array.isArray(folders) ? folders.filter((folder) => typeof folder === 'string') : [];
  } catch {
    // Setting up again rewrites it.
    return [];
  }
}

export function foldersOf(findings: Finding[]): string[] {
  return [...new Set(findings.flatMap(({ folder }) => folder ?? []))];
}

/** So that the editor and batch jobs, which activate no environment, find the same libraries. */
export function rememberFolders(findings: Finding[]): void {
  writeAtomically(rememberedFile(), `${JSON.stringify({ folders: foldersOf(findings) }, null, 2)}\n`);
}

/** `place` is a folder of libraries, a CUDA toolkit, a Python environment, its interpreter or its site-packages. */
function libraryFoldersIn(place: string): string[] {
  const root = environmentOf(place);
  const ofWheels = [root, ...sitePackagesOf(root)].flatMap((site) => [
    join(site, 'onnxruntime', 'capi'),
    ...namesIn(join(site, 'nvidia')).map((name) => join(site, 'nvidia', name, 'lib')),
  ]);
  return [root, ...ofWheels, join(root, 'lib64'), join(root, 'lib')];
}

/** These two have the same file names in every release and for every CUDA, so their neighbours must tell. */
function isRightBuild(component: Component, folder: string): boolean {
  if (component === PROVIDER) {
    if (folder.endsWith(`${PROVIDER.wheel.project}-${RUNTIME_VERSION}`)) return true;
    const builtFor = /^cuda_version = '(\d+)/m.exec(textIfThere(join(folder, 'build_and_package_info.py')))?.[1];
    const isSameRelease = existsSync(join(folder, `libonnxruntime.so.${RUNTIME_VERSION}`));
    return isSameRelease && Number(builtFor ?? CUDA_MAJOR) === CUDA_MAJOR;
  }
  if (component !== CUDNN) return true;
  const neighbours = [...namesIn(folder), ...namesIn(dirname(dirname(dirname(folder))))];
  const majors = neighbours.flatMap((name) => /^(?:libcudart\.so\.|nvidia_cudnn_cu)(\d+)/.exec(name)?.[1] ?? []);
  return majors.length === 0 || majors.includes(String(CUDA_MAJOR));
}

/**
 * Libraries are code, so nothing is taken from the working folder or a workspace unless the caller names it: `first`
 * comes before the usual places, and `last` after them.
 */
export function findLibraries(first: string[] = [], last: string[] = []): Finding[] {
  const places = [
    ...first,
    ...foldersInVariable(SEARCH_VARIABLE),
    ...rememberedFolders(),
    ...COMPONENTS.map(({ wheel }) => downloadFolderOf(wheel)),
    ...['LD_LIBRARY_PATH', 'CUDA_HOME', 'CUDA_PATH'].flatMap(foldersInVariable),
    ...activeEnvironments(),
    ...SYSTEM_FOLDERS,
    ...last,
  ];
  const folders = [...new Set(places)].flatMap(libraryFoldersIn);
  return COMPONENTS.map((component) => ({
    component,
    folder: folders.find(
      (folder) =>
        component.libraries.every((name) => existsSync(join(folder, name))) && isRightBuild(component, folder),
    ),
  }));
}
