/** The screen's reference field: what it is filled with, and what its text stands for. */
import { isAbsolute } from 'node:path';
import { errorOf } from '../../base/errors';
import { requireCheckpointFiles } from '../../checkpoints/checkpoint';
import { isHubId } from '../../checkpoints/hub/cache';
import { locateModel, locateTypedModel, type LocalModel, type ModelLocation } from '../../checkpoints/locate';
import { realPathOf } from '../../files/read';
import type { Verdict } from '../../protocol/start';
import { requireObtainable, SAVED_ADAPTER, type Proposal } from '../../runs/training/reference';

/** What is known of a run's references before the user types anything. */
export interface KnownReferences {
  /** The models that the screen offers, which keep their names. */
  offered: (ModelLocation & { source?: string })[];
  /** The one that the run's files say that the trainer used. */
  trained?: Proposal;
  /** The folders from which a relative path is tried. */
  bases: string[];
}

/** A model from the hub is shown by its id, as long as the id still leads to the same files. */
export function referenceText({ name, path }: ModelLocation): string {
  if (path === null) return name;
  return isHubId(name) && locateModel(name, [])?.path === path ? name : path;
}

function locate(text: string, { offered, bases }: KnownReferences): KnownReferences['offered'][number] | undefined {
  const known = offered.find((model) => referenceText(model) === text);
  if (known?.path) return known;
  // Looked for again, since it may have been downloaded or copied here meanwhile.
  const found = bases.map((base) => locateTypedModel(text, base));
  return found.find((model) => model?.path) ?? known ?? found[0];
}

function departureFrom(trained: Proposal | undefined, { name, path }: LocalModel): string | undefined {
  if (!trained || (name === SAVED_ADAPTER && trained.name === name)) return undefined;
  // It may have been downloaded since the screen opened.
  const used = trained.path ?? locateModel(trained.name, [])?.path;
  if (used && realPathOf(used) === realPathOf(path)) return undefined;
  return `The trainer's reference was ${trained.path ?? trained.name} (${trained.source}).`;
}

/** It looks at file names only. The scorer then opens the model, and compares it with the checkpoints. */
export function checkReference(
  typed: string,
  known: KnownReferences,
): { model?: LocalModel; problem?: string; report: Verdict['reference'] } {
  const text = typed.trim();
  if (!text) return { problem: 'Enter the model that training started from.', report: {} };
  const found = locate(text, known);
  if (!found) {
    const cause = isAbsolute(text) ? 'There is no such folder' : 'This is neither a folder nor a Hugging Face id';
    return { problem: `${cause}. Enter a model folder, or an id of the form owner/name.`, report: {} };
  }
  if (found.path === null) {
    const refusal = errorOf(() => requireObtainable(found));
    if (refusal) return { problem: refusal.message, report: {} };
    const problem = `${found.name} is not a folder and is not in the Hugging Face cache. Download it, or enter its folder.`;
    return { problem, report: { download: found.name } };
  }
  const model = { name: found.name, path: found.path };
  const fault = errorOf(() => requireCheckpointFiles(model.path));
  if (fault) return { problem: fault.message, report: {} };
  return { model, report: { ...model, warning: departureFrom(known.trained, model) } };
}
