/** Reads what torch.distributed.checkpoint saves as safetensors: a file for each rank, which says where its pieces go. */
import { join } from 'node:path';
import { isObject, type JsonObject } from '../../base/json';
import { mostOf } from '../../base/lists';
import { namesIn } from '../../files/read';
import { damaged } from '../damage';
import { SAFETENSORS_SHARD } from '../fileNames';
import { tiled, tilingOf, type Block } from '../tensors/rearrange';
import { elementCount, isShape, sameShape, type OtherTensor, type SavedWeights, type Tensor } from '../tensors/tensor';
import type { SavedModel } from '../trainers/names';
import { readSafetensorsFile } from './safetensors';

type Piece = Block & { tensor: Tensor | OtherTensor };

function offsetsIn(file: string, metadata: unknown): JsonObject {
  try {
    const offsets: unknown = JSON.parse((metadata as Record<string, string>).DCP_SHARDING_INFO);
    if (isObject(offsets)) return offsets;
  } catch {
    // Reported below.
  }
  throw damaged(file, 'its header does not record the offsets of its tensor slices');
}

/** No file gives a weight's whole shape, so it is taken to end where its last piece does. */
function joinPieces(folder: string, name: string, all: Piece[]): Tensor | OtherTensor {
  const pieces = all.filter(({ shape }) => elementCount(shape) > 0);
  if (pieces.length === 0) return all[0].tensor;
  const shape = pieces[0].shape.map((_, axis) => mostOf(pieces, (piece) => piece.at[axis] + piece.shape[axis]));
  const tiling = tilingOf(pieces, shape);
  if (!tiling)
    throw damaged(folder, `the slices of ${name} overlap or leave a gap, which happens when a shard is missing`);
  if (!('slabs' in tiling)) return tiling.tensor;
  const other = pieces.map(({ tensor }) => tensor).find((tensor) => tensor.kind === 'other');
  return other ? { kind: 'other', type: other.type, shape } : tiled(tiling, ({ tensor }) => tensor as Tensor);
}

export function readSafetensorsShards(folder: string): SavedWeights {
  const files = namesIn(folder).flatMap((name) => (SAFETENSORS_SHARD.test(name) ? join(folder, name) : []));
  const pieces = new Map<string, Piece[]>();
  for (const file of files) {
    const { tensors, metadata } = readSafetensorsFile(file);
    const offsets = offsetsIn(file, metadata);
    for (const [name, tensor] of tensors) {
      if (name.endsWith('_extra_state')) continue;
      const at = isObject(offsets[name]) ? offsets[name].saved_offsets : undefined;
      if (!isShape(at)) throw damaged(file, `its header does not record the offset of its slice of ${name}`);
      const own = pieces.get(name) ?? [];
      // Copies are saved once, so a second piece in the same place is left over from another save.
      if (
        elementCount(tensor.shape) > 0 &&
        own.some((piece) => elementCount(piece.shape) > 0 && sameShape(piece.at, at))
      )
        throw damaged(file, `its slice of ${name} is also in another shard`);
      own.push({ at, shape: tensor.shape, tensor });
      pieces.set(name, own);
    }
  }
  return { files, tensors: new Map([...pieces].map(([name, own]) => [name, joinPieces(folder, name, own)])) };
}

/** If the last ranks' files are missing, the rest still fit together, into weights that are too short. */
export function requireLastShards({ folder, settings, tensors }: SavedModel): void {
  const text = settings.has('text_config') ? settings.section('text_config') : settings;
  const embedding = [...tensors].find(([name]) => /(^|\.)(embed_tokens|embeddings)\.weight$/.test(name))?.[1];
  if (embedding && embedding.shape[0] < text.count('vocab_size', 1))
    throw damaged(
      folder,
      "its embedding has fewer rows than config.json specifies, so the last ranks' shards are missing",
    );
}
