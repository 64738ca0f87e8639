/** Reads a torch distributed checkpoint (DCP): an index, and shards in which each chunk is a torch.save archive. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { inputError, type InputError } from '../../base/errors';
import { groupBy } from '../../base/lists';
import { isList } from '../../files/pickle';
import { readBytes } from '../../files/read';
import { damaged, missingShard, openWeightsFile, type WeightsFile } from '../damage';
import { DCP_INDEX_FILE } from '../fileNames';
import { tiled, tilingOf } from '../tensors/rearrange';
import {
  deferred,
  elementCount,
  isFloatType,
  sameShape,
  view,
  type OtherTensor,
  type SavedWeights,
  type StoredTensor,
  type Tensor,
  type TensorMap,
} from '../tensors/tensor';
import { readDistributedIndex, type Chunk, type IndexedTensor } from './distributedIndex';
import { tensorOf, WEIGHTS_KEYS } from './stateDict';
import { readArchive } from './torchFile';

const SHARD_NAME = /^[^\\/\0]+\.distcp$/;
/** The pickle and the headers before a chunk's values take about 700 bytes. */
const MOST_HEAD_BYTES = 4096;
const NO_WEIGHT = /(^|\.)optim(izers?)?(_state(_dict)?)?\.|_extra_state/;

const CONVERT_DCP =
  'Convert it with "python -m torch.distributed.checkpoint.format_utils dcp_to_torch FOLDER OUT/pytorch_model.bin"';

/** Finds the values within chunks. Most chunks of one size begin with the same bytes, and are then not parsed again. */
class ChunkOpener {
  private readonly latest = new Map<number, { head: Uint8Array; tensor: StoredTensor }>();

  private parse(file: WeightsFile, name: string, { offset, length }: Chunk): Tensor | OtherTensor {
    const known = this.latest.get(length);
    if (known && Buffer.compare(readBytes(file.path, offset, known.head.length), known.head) === 0)
      return { ...known.tensor, file: file.path, offset: offset + known.head.length };
    const tensor = tensorOf(file.name, name, readArchive(file, offset, offset + length));
    if (tensor.kind === 'stored' && tensor.offset - offset <= MOST_HEAD_BYTES)
      this.latest.set(length, { head: readBytes(file.path, offset, tensor.offset - offset), tensor });
    return tensor;
  }

  open(file: WeightsFile, name: string, chunk: Chunk): Tensor | OtherTensor {
    const [tensor, { shape }] = [this.parse(file, name, chunk), chunk];
    if (sameShape(tensor.shape, shape)) return tensor;
    // Megatron saves a layer's chunk without the axes along which it stacks layers and experts.
    const [saved, listed] = [tensor.shape, shape].map((sizes) => sizes.filter((size) => size !== 1));
    if (!sameShape(saved, listed))
      throw damaged(file.name, `a chunk of ${name} does not have the shape listed in the index`);
    return tensor.kind === 'other' ? { ...tensor, shape } : view(tensor, 0, shape);
  }
}

/** The shards that hold weights. One that holds only the optimizer's state may have been deleted. */
class Shards {
  readonly chunks = new ChunkOpener();
  readonly opened = new Map<string, WeightsFile>();

  constructor(
    private readonly folder: string,
    private readonly sizes: Map<string, number>,
  ) {}

  fileOf({ shard }: Pick<Chunk, 'shard'>): WeightsFile {
    return this.opened.get(shard) ?? this.open(shard);
  }

  private open(shard: string): WeightsFile {
    if (!SHARD_NAME.test(shard)) {
      throw inputError(
        join(this.folder, DCP_INDEX_FILE),
        `${JSON.stringify(shard).slice(0, 200)} is not a .distcp file in this folder`,
        'Keep the shards in the same folder as their index, under their original names',
      );
    }
    const name = join(this.folder, shard);
    if (!existsSync(name)) throw missingShard(name);
    const [file, size] = [openWeightsFile(name), this.sizes.get(shard) ?? 0];
    if (file.size < size) throw damaged(name, `this file is incomplete: it has ${file.size} of ${size} bytes`);
    this.opened.set(shard, file);
    return file;
  }
}

function joinChunks(index: string, name: string, indexed: IndexedTensor, shards: Shards): Tensor | OtherTensor {
  const { type, shape, chunks } = indexed;
  if (elementCount(shape) === 0) return { kind: 'memory', shape, values: new Float32Array(0) };
  for (const chunk of chunks) {
    const { name: file } = shards.fileOf(chunk);
    if (isList(chunk.transforms) && chunk.transforms.length > 0) {
      const extension = chunk.transforms.find((each) => typeof each === 'string')?.slice(0, 100) ?? 'unknown';
      throw inputError(
        file,
        `this shard was saved with the extension ${extension}, which RunLens does not support`,
        CONVERT_DCP,
      );
    }
    // This also keeps an index of a few bytes from describing a tensor of any size.
    if (chunk.length < elementCount(chunk.shape))
      throw damaged(index, `a chunk of ${name} has fewer bytes than its shape needs`);
  }
  const tiling = tilingOf(chunks, shape);
  if (!tiling) throw damaged(index, `the chunks of ${name} overlap or leave a gap`);
  const open = (chunk: Chunk): Tensor | OtherTensor => shards.chunks.open(shards.fileOf(chunk), name, chunk);
  if (!isFloatType(type) && type !== 'F64')
    return 'slabs' in tiling || !/8/.test(type) ? { kind: 'other', type, shape } : open(tiling);
  const floatsOf = (chunk: Chunk): Tensor => {
    const tensor = open(chunk);
    if (tensor.kind !== 'other') return tensor;
    throw damaged(shards.fileOf(chunk).name, `a chunk of ${name} does not have the dtype listed in the index`);
  };
  // A matrix is needed whole, but a stack of layers or experts a slice at a time.
  const pieceOf = shape.length > 2 ? (chunk: Chunk): Tensor => deferred(chunk.shape, () => floatsOf(chunk)) : floatsOf;
  return deferred(shape, () => tiled(tiling, pieceOf));
}

function missingIndex(index: string): InputError {
  const cause = 'this file is missing, so the checkpoint is incomplete';
  const nextStep = 'If the trainer is still saving, wait and try again; otherwise copy this hidden file too';
  return inputError(index, cause, nextStep, 'incomplete');
}

type Entry = [name: string, tensor: IndexedTensor];

/** Reads the index and checks the shards' sizes. A chunk is opened when it is first needed. */
function readChosen(folder: string, choose: (entries: Entry[]) => Entry[]): SavedWeights {
  const index = join(folder, DCP_INDEX_FILE);
  if (!existsSync(index)) throw missingIndex(index);
  const listed = readDistributedIndex(index, (name) => !NO_WEIGHT.test(name));
  const shards = new Shards(folder, listed.shardSizes);
  const tensors: TensorMap = new Map();
  for (const [name, indexed] of choose([...listed.tensors]))
    tensors.set(name, joinChunks(index, name, indexed, shards));
  return { tensors, files: [index, ...[...shards.opened.values()].map(({ name }) => name).sort()] };
}

/** The tensors under their saved names, but for the optimizer's state, modules' extra state and what is no tensor. */
export function readDistributedCheckpoint(
  folder: string,
  isWanted: (name: string) => boolean = () => true,
): SavedWeights {
  return readChosen(folder, (entries) => entries.filter(([name]) => isWanted(name)));
}

/** An entry that was saved with torch.save, as plain data. Undefined if there is none of that name. */
export function readDistributedObject(folder: string, name: string): unknown {
  const { objects, shardSizes } = readDistributedIndex(join(folder, DCP_INDEX_FILE), (each) => each === name);
  const place = objects.get(name);
  return place && readArchive(new Shards(folder, shardSizes).fileOf(place), place.offset, place.offset + place.length);
}

/** A trainer saves nested dicts. The model's is the only one with matrices, or else the one that is named as a model. */
function modelAmong(folder: string, entries: Entry[]): Entry[] {
  const all = [...groupBy(entries, ([name, { key }]) => name.slice(0, -key.length - 1))];
  const withMatrices = all.filter(([, held]) => held.some(([, { shape }]) => shape.length > 1));
  const named = withMatrices.filter(([path]) => ['', ...WEIGHTS_KEYS].includes(path.slice(path.lastIndexOf('.') + 1)));
  const found = named.length > 0 ? named : withMatrices;
  if (found.length === 1) return found[0][1].map(([, tensor]) => [tensor.key, tensor]);
  if (found.length === 0)
    throw inputError(
      folder,
      'this distributed checkpoint contains no weights',
      'Choose the folder that contains the model weights',
    );
  const cause = `this checkpoint contains several models, such as "${found[0][0]}" and "${found[1][0]}", so it is unclear which to score`;
  throw inputError(folder, cause, 'Save the policy by itself, or under the key "model"');
}

/** The model's state dict, wherever the trainer put it among the other things that it saved. */
export function readDistributedModel(folder: string): SavedWeights {
  return readChosen(folder, (entries) => modelAmong(folder, entries));
}
