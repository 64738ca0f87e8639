import { inputError } from '../../base/errors';
import { keptWhole, strided, transposed } from '../tensors/rearrange';
import { entryOf, sameShape, sliceRows, view, type Tensor } from '../tensors/tensor';
import { MERGE_FIRST, type LoraOptions } from './options';
import type { Targets } from './targets';
import { lowRank } from './updates';

interface Factors {
  a: Tensor;
  b: Tensor;
}

/** A stacked parameter that a pair of factors fits. It is `turned` if their product must be transposed. */
interface Fit {
  parameter: string;
  turned: boolean;
}

/** Before 0.19.1, PEFT took an expert's rows for its inputs. The version matters only if the shapes fit both ways. */
function takesRowsForInputs({ file, peftVersion }: LoraOptions): boolean {
  const [major, minor, patch] = (/^(\d+)\.(\d+)\.(\d+)$/.exec(peftVersion ?? '') ?? []).slice(1).map(Number);
  if (major !== undefined) return major === 0 && (minor < 19 || (minor === 19 && patch === 0));
  const cause =
    "the experts' LoRA matrices may or may not be transposed, and peft_version does not name a release that would settle it";
  throw inputError(file, cause, MERGE_FIRST);
}

/**
 * gpt-oss's rows are its inputs. Later versions of PEFT know that only if transformers tells them, which its version 4
 * does not. So the adapter's factors for a weight that is not square must show the way round.
 */
function isTurnedForGptOss(all: Factors[], options: LoraOptions): boolean {
  const telling = all.find(({ a, b }) => a.shape[1] !== b.shape[0]);
  if (telling) return telling.a.shape[1] < telling.b.shape[0];
  if (takesRowsForInputs(options)) return true;
  const cause =
    "the experts' LoRA matrices may or may not be transposed, depending on the version of transformers that trained them";
  throw inputError(options.file, cause, MERGE_FIRST);
}

function fitsOf(targets: Targets, module: string, { a, b }: Factors): Fit[] {
  const gated = targets.find(`${module}.0.${targets.projectionsOf('gate_up_proj')[0]}.weight`);
  return [gated ? 'gate_up_proj' : 'up_proj', 'down_proj'].flatMap((parameter) => {
    const projections = targets.projectionsOf(parameter);
    const [rows, columns] = targets.get(`${module}.0.${projections[0]}.weight`).shape;
    const shape = [rows * projections.length, columns];
    return [false, true]
      .filter((turned) => sameShape(turned ? shape.toReversed() : shape, [b.shape[0], a.shape[1]]))
      .map((turned) => ({ parameter, turned }));
  });
}

/** Undefined if the factors fit nothing. Without a gate, up's shape is down's turned, so those always fit both ways. */
function placeOf(
  targets: Targets,
  module: string,
  factors: Factors,
  all: Factors[],
  options: LoraOptions,
): Fit | undefined {
  const fits = fitsOf(targets, module, factors);
  if (fits.length <= 1) return fits[0];
  const isGptOss = targets.find(`${module}.gate_up_proj_bias`) !== undefined;
  const turned = isGptOss ? isTurnedForGptOss(all, options) : takesRowsForInputs(options);
  const [fit, ...others] = fits.filter((each) => each.turned === turned);
  if (others.length === 0) return fit;
  throw inputError(
    options.file,
    `the LoRA matrices for ${module} could belong to either up_proj or down_proj`,
    MERGE_FIRST,
  );
}

/**
 * PEFT's target_parameters on a stack of experts. A is [experts · rank, inputs] and B is [outputs, rank · experts].
 * The saved names do not say which of the module's parameters they are for, but the shapes do. `all` are the adapter's
 * factors for all stacks.
 */
export function adaptExperts(
  targets: Targets,
  module: string,
  factors: Factors,
  all: Factors[],
  options: LoraOptions,
): void {
  if (options.byUnsloth) {
    const cause =
      'Unsloth packs the LoRA matrices of fused experts in one of two orders, depending on its version, and the file does not record which';
    throw inputError(
      options.file,
      cause,
      "Merge it with Unsloth's save_pretrained_merged() and score the merged model",
    );
  }
  let experts = 0;
  while (targets.find(`${module}.${experts}.down_proj.weight`)) experts++;
  const { a, b } = factors;
  const fit = placeOf(targets, module, factors, all, options);
  const { rank, scale } = options.sizeOf(`${module}.${fit?.parameter}`);
  if (!fit || a.shape[0] !== rank * experts || b.shape[1] !== rank * experts)
    throw targets.misfit(`the adapter's LoRA matrices for ${module} do not match the base model's shapes`);
  const allA = view(a, 0, [experts, rank, a.shape[1]]);
  const allB = keptWhole(strided(b, 0, [experts, b.shape[0], rank], [1, rank * experts, experts]));
  for (let expert = 0; expert < experts; expert++) {
    const [ownA, ownB] = [entryOf(allA, expert), entryOf(allB, expert)];
    const [up, down] = fit.turned ? [transposed(ownA), transposed(ownB)] : [ownB, ownA];
    targets.projectionsOf(fit.parameter).forEach((projection, index) => {
      const name = `${module}.${expert}.${projection}.weight`;
      const base = targets.get(name);
      const [rows] = base.shape;
      targets.set(name, lowRank(base, { up: sliceRows(up, index * rows, rows), down, scale }));
    });
  }
}
