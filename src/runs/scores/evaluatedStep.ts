// Which of a run's checkpoints a score file means by the path that it gives for its model.
import { basename, dirname, isAbsolute, join, normalize, resolve, sep } from 'node:path';
import { isModelFolder, stepInName, stepOf } from '../../checkpoints/layout';
import { checkpointsIn } from '../../checkpoints/runFolder';
import { expandHome } from '../../files/folders';
import { isFolder, realPathOf } from '../../files/read';
import type { Assembly } from '../assembly/assembly';
import { foldersUpFrom } from '../assembly/survey';

/** The folders within a step that hold its policy, as trainers and merging scripts name them. */
const OF_THE_POLICY =
  /^(actor|policy|model|weights?|consolidated|lora_adapter|adapter|huggingface)$|merged|(^|[_-])hf([_-]|$)/;
/** The endings of a step's folder for a copy of the same weights. */
const PLAIN_STEP = /\d([_-](hf|merged))*$/;
const FINAL_MODEL = /^(final|last|merged)([_-]\w+)?$/;
/** So many runs have these names that the folder above must agree too. */
const COMMON_NAME =
  /^(outputs?|out|results?|checkpoints?|ckpts?|saves?|models?|weights|policy|_actor|runs?|lora|sft|v\d+)$/;

/** A model's path, cut at its step's folder. */
export interface NamedModel {
  /** The run's folder as it is written. */
  written: string;
  /** Where that folder is on this machine, if it is there. */
  folder: string | undefined;
  /** The step's folder, or else the final model's: empty if that is the run's own. */
  name: string;
}

/** `file` is where the path is written. A relative one starts at the nearest folder above it that has such a run. */
export function namedModel(model: string, file: string): NamedModel {
  const parts = normalize(expandHome(model))
    .replace(/[\\/]+$/, '')
    .split(sep);
  const at = parts.findLastIndex((part) => stepInName(part) !== null);
  const isStep = at >= 0 && parts.slice(at + 1).every((part) => OF_THE_POLICY.test(part));
  const cut = isStep ? at : FINAL_MODEL.test(parts[parts.length - 1]) ? parts.length - 1 : parts.length;
  const written = parts.slice(0, cut).join(sep) || '.';
  const places = isAbsolute(written) ? [written] : foldersUpFrom(dirname(file)).map((each) => resolve(each, written));
  const name = parts[cut] ?? '';
  // A folder of results may have subfolders that are named after the steps, so a checkpoint must show its weights.
  const isRun = (place: string): boolean =>
    isAbsolute(written) ? isFolder(place) : [join(place, name), ...checkpointsIn(place).slice(-2)].some(isModelFolder);
  const folder = places.find(isRun) ?? (written === '.' ? undefined : places.find(isFolder));
  return { written, folder: folder && realPathOf(folder), name };
}

/** The folders that a run's checkpoints are in. */
export function savingFoldersOf({ path, sources }: Assembly): string[] {
  const others = sources.filter(({ kind }) => kind === 'checkpoints' || kind === 'output');
  return [...new Set([path, ...others.map((source) => source.path)].map(realPathOf))];
}

/** True if the run's own settings show that it was saved at that path, before it was moved or copied. */
export const wasSavedAt = ({ writtenOutputs = [] }: Assembly, written: string): boolean =>
  writtenOutputs.some((output) => isAbsolute(output) && resolve(output) === written);

/** For a path that leads nowhere, in a file that lies in the run or was attached to it. */
function fitsByName(run: Assembly, written: string): boolean {
  if (isAbsolute(written) && run.writtenOutputs?.some((output) => isAbsolute(output))) return false;
  const names = written.split(sep).filter((name) => !/^\.{0,2}$/.test(name));
  const last = names.findLastIndex((name) => !COMMON_NAME.test(name));
  const tail = names.slice(Math.max(0, last)).join(sep);
  const known = [...savingFoldersOf(run), ...(run.writtenOutputs ?? []).map((output) => resolve(sep, output))];
  return tail === '' || known.some((folder) => folder.endsWith(sep + tail));
}

/** Returns the step, or else why there is none, as the end of a sentence about the model. */
export function stepOfModel(run: Assembly, model: string, file: string): number | string {
  const { written, folder, name } = namedModel(model, file);
  const step = stepInName(name);
  const isLoneFile = run.path === file;
  const isOwn = folder === undefined ? fitsByName(run, written) : savingFoldersOf(run).includes(folder);
  if (!isLoneFile && !isOwn && !wasSavedAt(run, written)) return 'which is not a checkpoint of this run';
  const here = isOwn && folder !== undefined ? folder : run.path;
  if (step === null) {
    const saved = stepOf(isLoneFile ? join(folder ?? file, name) : join(here, name));
    return (
      saved ??
      (isLoneFile
        ? 'whose name contains no step number'
        : 'whose step is unknown because no trainer_state.json next to it records one')
    );
  }
  const hasTwin = (): boolean =>
    checkpointsIn(here).some((each) => stepInName(each) === step && basename(each) !== name);
  return PLAIN_STEP.test(name) || !hasTwin()
    ? step
    : `which may have different weights from the checkpoint of step ${step}`;
}
