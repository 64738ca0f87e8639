/** Reads the `.metadata` file of a torch distributed checkpoint (DCP), which says where every chunk of a tensor lies. */
import { inputError, type InputError } from '../../base/errors';
import { FileCursor } from '../../files/cursor';
import { attribute, isDict, isList, PythonName, PythonObject, readPickle } from '../../files/pickle';
import { damaged, openWeightsFile } from '../damage';
import type { Block } from '../tensors/rearrange';
import { elementCount, isShape, isSize, sameShape } from '../tensors/tensor';
import { typeNamed } from './torchFile';

/** Enough for 20,000 tensors from 32 ranks, with an optimizer's state for each. */
const MOST_STEPS = 4e8;

/** The bytes of a shard that hold one chunk, as a whole torch.save archive. */
interface Stretch {
  shard: string;
  offset: number;
  length: number;
  /** The extensions, such as compression, that the bytes went through. */
  transforms: unknown;
}

export type Chunk = Block & Stretch;

export interface IndexedTensor {
  /** Its key in the dict that held it. The saved name has the keys of the outer dicts before that, as in "app.model.". */
  key: string;
  /** As safetensors names it, or as torch does for a type that is not read. */
  type: string;
  shape: number[];
  chunks: Chunk[];
}

export interface DistributedIndex {
  tensors: Map<string, IndexedTensor>;
  /** Where the wanted entries that are no tensors lie. */
  objects: Map<string, Stretch>;
  /** How many bytes each shard must have, counting the entries that are skipped. */
  shardSizes: Map<string, number>;
}

const isFilled = ({ shape }: Block): boolean => elementCount(shape) > 0;

function garbled(file: string, what: string): InputError {
  return damaged(file, `its entry for ${what} is corrupted`);
}

function typeOf(entry: unknown): string {
  const properties = attribute(entry, 'properties');
  // The properties are a plain dataclass before PyTorch 2.2, and are pickled as a tuple since.
  const [first] = properties instanceof PythonObject ? [properties.state].flat() : [];
  const type = attribute(properties, 'dtype') ?? first;
  return typeNamed(type)?.name ?? (type instanceof PythonName ? type.name : 'an unknown type');
}

/** Condenses the index's objects while they are unpickled. A mixture saved from many ranks has millions of them. */
class Collector {
  readonly tensors = new Map<string, IndexedTensor>();
  readonly objects = new Map<string, Stretch>();
  readonly shardSizes = new Map<string, number>();
  private latest: IndexedTensor | undefined;

  constructor(
    private readonly file: string,
    private readonly isWanted: (name: string) => boolean,
  ) {}

  entry(key: unknown, value: PythonObject): unknown {
    if (value.className.endsWith('.TensorStorageMetadata') && typeof key === 'string') {
      if (this.isWanted(key)) this.addTensor(key, value);
    } else if (key instanceof PythonObject && key.className.endsWith('.MetadataIndex')) this.addStretch(key, value);
    else return value;
    return undefined;
  }

  private addTensor(name: string, entry: PythonObject): void {
    const [shape, listed] = [entry.get('size'), entry.get('chunks')];
    if (!isShape(shape) || !isList(listed)) throw garbled(this.file, name);
    const chunks = listed.map((chunk, index): Chunk => {
      const [at, sizes] = [attribute(chunk, 'offsets'), attribute(chunk, 'sizes')];
      if (!isShape(at) || !isShape(sizes)) throw garbled(this.file, name);
      // Neighbouring tensors are mostly cut alike, and can share these lists.
      const alike = this.latest?.chunks[index];
      const block = alike && sameShape(alike.at, at) && sameShape(alike.shape, sizes) ? alike : { at, shape: sizes };
      return { at: block.at, shape: block.shape, shard: '', offset: 0, length: 0, transforms: undefined };
    });
    this.tensors.set(name, (this.latest = { key: name, type: typeOf(entry), shape, chunks }));
  }

  private addStretch(key: PythonObject, info: PythonObject): void {
    const [name, at, hint] = [key.get('fqn'), key.get('offset'), key.get('index')];
    const [shard, offset, length] = [info.get('relative_path'), info.get('offset'), info.get('length')];
    if (typeof name !== 'string') throw garbled(this.file, 'a chunk');
    if (typeof shard !== 'string' || !isSize(offset) || !isSize(length)) throw garbled(this.file, name);
    this.shardSizes.set(shard, Math.max(this.shardSizes.get(shard) ?? 0, offset + length));
    const chunks = this.tensors.get(name)?.chunks;
    if (!chunks && this.isWanted(name)) this.objects.set(name, { shard, offset, length, transforms: undefined });
    if (!chunks || !isShape(at)) return;
    const isThere = (chunk?: Chunk): boolean => chunk !== undefined && sameShape(chunk.at, at);
    // An empty chunk may have the offsets of a full one, and then the index keeps one entry for both.
    const hinted = typeof hint === 'number' ? chunks[hint] : undefined;
    const chunk =
      hinted && isThere(hinted) && isFilled(hinted) ? hinted : chunks.find((each) => isThere(each) && isFilled(each));
    if (!chunk) return;
    chunk.shard = shard;
    chunk.offset = offset;
    chunk.length = length;
    chunk.transforms = info.get('transform_descriptors');
  }
}

/** Entries that are not wanted are left out. */
export function readDistributedIndex(file: string, isWanted: (name: string) => boolean): DistributedIndex {
  const collector = new Collector(file, isWanted);
  const hooks = { entry: collector.entry.bind(collector), mostSteps: MOST_STEPS };
  const metadata = readPickle(new FileCursor(openWeightsFile(file), damaged), hooks);
  if (!isDict(attribute(metadata, 'state_dict_metadata')) || !isDict(attribute(metadata, 'storage_data')))
    throw inputError(file, 'this file is not the index of a torch distributed checkpoint', 'Copy the checkpoint again');
  const paths = attribute(metadata, 'planner_data');
  for (const [name, tensor] of collector.tensors) {
    const key = isDict(paths) && isList(paths[name]) ? paths[name].at(-1) : undefined;
    if (typeof key === 'string' && name.endsWith(key)) tensor.key = key;
    const lost = tensor.chunks.filter((chunk) => chunk.shard === '' && isFilled(chunk));
    tensor.chunks = tensor.chunks.filter(({ shard }) => shard !== '');
    const isCopy = (chunk: Chunk): boolean =>
      tensor.chunks.some(({ at, shape }) => sameShape(at, chunk.at) && sameShape(shape, chunk.shape));
    if (!lost.every(isCopy)) throw damaged(file, `this index does not record where a chunk of ${name} is stored`);
  }
  return collector;
}
