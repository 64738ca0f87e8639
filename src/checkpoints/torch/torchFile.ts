import { inputError } from '../../base/errors';
import { FileCursor } from '../../files/cursor';
import { isDict, isList, PythonName, PythonObject, readPickle, type PickleHooks } from '../../files/pickle';
import { findDirectory, isZip, LOCAL_BYTES, readZipDirectory, type ZipEntry } from '../../files/zip';
import { damaged, openWeightsFile, type WeightsFile } from '../damage';
import { isRowMajor, spanOf, strided } from '../tensors/rearrange';
import { elementCount, isShape, isSize, tensorAt, type OtherTensor, type Tensor } from '../tensors/tensor';

const LEGACY_MAGIC = Number(0x1950a86a20f9469cfc6cn);
/** A stride of 0 can make a tensor of any size from one value, so such tensors are limited. */
const MOST_REPEATED_ELEMENTS = 2 ** 24;
const ALIGNMENT = 64;
/** The most that a local header of torch's holds besides its name and its padding. */
const MOST_EXTRA_BYTES = 32;

interface ElementType {
  /** As safetensors names it. */
  name: string;
  bytes: number;
}

const TYPES: [torchNames: string[], name: string, bytes: number][] = [
  [['FloatStorage', 'float32'], 'F32', 4],
  [['HalfStorage', 'float16'], 'F16', 2],
  [['BFloat16Storage', 'bfloat16'], 'BF16', 2],
  [['DoubleStorage', 'float64'], 'F64', 8],
  [['LongStorage', 'int64'], 'I64', 8],
  [['IntStorage', 'int32'], 'I32', 4],
  [['ShortStorage', 'int16'], 'I16', 2],
  [['CharStorage', 'int8'], 'I8', 1],
  [['ByteStorage', 'UntypedStorage', 'uint8'], 'U8', 1],
  [['BoolStorage', 'bool'], 'BOOL', 1],
  [['float8_e4m3fn'], 'F8_E4M3', 1],
  [['float8_e5m2'], 'F8_E5M2', 1],
  [['float8_e8m0fnu'], 'F8_E8M0', 1],
];

const typesByName = new WeakMap<PythonName, ElementType | undefined>();

export function typeNamed(value: unknown): ElementType | undefined {
  if (!(value instanceof PythonName)) return undefined;
  if (!typesByName.has(value)) {
    const found = TYPES.find(([torchNames]) => torchNames.includes(value.name.slice(value.name.lastIndexOf('.') + 1)));
    typesByName.set(value, found && { name: found[1], bytes: found[2] });
  }
  return typesByName.get(value);
}

class Storage {
  /** Where its bytes are in the file. Set once the whole pickle has been read. */
  start: number | undefined;

  constructor(
    readonly file: WeightsFile,
    readonly type: ElementType,
    readonly bytes: number,
  ) {}
}

/** A tensor in a torch file. Its values stay on disk. */
export class TorchTensor {
  constructor(
    private readonly storage: Storage,
    private readonly type: ElementType,
    private readonly offset: number,
    readonly shape: number[],
    private readonly strides: number[],
  ) {}

  open(): Tensor | OtherTensor {
    const { storage, type, offset, shape, strides } = this;
    const span = spanOf(shape, strides);
    if (storage.start === undefined || (span > 0 && (offset + span) * type.bytes > storage.bytes))
      throw damaged(storage.file.name, "a tensor extends past the end of the file's data");
    const start = storage.start + offset * type.bytes;
    if (isRowMajor(shape, strides)) return tensorAt(storage.file.path, start, type.name, shape);
    const flat = tensorAt(storage.file.path, start, type.name, [span]);
    if (flat.kind === 'other') return { ...flat, shape, place: undefined };
    if (elementCount(shape) > Math.max(span, MOST_REPEATED_ELEMENTS))
      throw inputError(
        storage.file.name,
        'a tensor with repeated (broadcast) values is over the limit of 16 million elements',
        'Save it as safetensors',
      );
    return strided(flat, 0, shape, strides);
  }
}

const REBUILDERS = new Map<string, 'parameter' | 'subclass' | 'tensor' | 'typed tensor'>([
  ['torch._utils._rebuild_parameter', 'parameter'],
  ['torch._utils._rebuild_parameter_with_state', 'parameter'],
  ['torch._tensor._rebuild_from_type_v2', 'subclass'],
  ['torch._utils._rebuild_tensor', 'tensor'],
  ['torch._utils._rebuild_tensor_v2', 'tensor'],
  ['torch._utils._rebuild_tensor_v3', 'typed tensor'],
]);

function rebuilt(name: string, args: unknown[]): unknown {
  const kind = REBUILDERS.get(name);
  if (kind === undefined) return undefined;
  if (kind === 'parameter') return args[0];
  if (kind === 'subclass') {
    // A tensor with attributes of its own, or a subclass, such as DTensor, that only wraps other tensors.
    const [rebuild, subclass, inner, state] = args;
    if (!(rebuild instanceof PythonName && subclass instanceof PythonName && isList(inner))) return undefined;
    const plain = rebuild.name === name ? undefined : rebuilt(rebuild.name, inner);
    return plain ?? new PythonObject(subclass.name, inner, state);
  }
  const [storage, offset, shape, strides] = args;
  if (!(storage instanceof Storage) || !isShape(shape) || !isShape(strides)) return undefined;
  const [type, marks] = kind === 'typed tensor' ? [typeNamed(args[6]), args[7]] : [storage.type, args[6]];
  // The marks say that the values are to be negated or conjugated.
  const marked = isDict(marks) && Object.values(marks).some(Boolean);
  if (!type || marked || shape.length !== strides.length || !isSize(offset)) return undefined;
  return new TorchTensor(storage, type, offset, shape, strides);
}

function hooksFor(file: WeightsFile, storages: Map<string, Storage>, entry?: PickleHooks['entry']): PickleHooks {
  const persistent = (id: unknown): Storage | undefined => {
    const [kind, typeName, key, , count, part] = isList(id) ? id : [];
    const type = typeNamed(typeName);
    if (kind !== 'storage' || !type || typeof key !== 'string' || typeof count !== 'number' || part) return undefined;
    if (!storages.has(key)) storages.set(key, new Storage(file, type, count * type.bytes));
    return storages.get(key);
  };
  return { persistent, known: rebuilt, entry };
}

/**
 * torch.save aligns each entry's bytes, and follows them with a descriptor of 16 or 24 bytes. Where all entries lie so, the
 * directory alone says where they start. That spares a read from disk for every tensor.
 */
function alignedStarts(entries: Map<string, ZipEntry>): Map<ZipEntry, number> {
  const starts = new Map<ZipEntry, number>();
  let previous: ZipEntry | undefined;
  let earliest = 0;
  for (const [name, entry] of entries) {
    if (previous && previous.size > 0) {
      const latest = entry.headerOffset - 16 - previous.size;
      const start = latest % ALIGNMENT === 8 ? latest - 8 : latest;
      const padding = start - earliest;
      if (start % ALIGNMENT !== 0 || !(padding >= 0 && padding < ALIGNMENT + MOST_EXTRA_BYTES)) return new Map();
      starts.set(previous, start);
    }
    previous = entry;
    earliest = entry.headerOffset + LOCAL_BYTES + name.length;
  }
  // The last entry shows that all lie within the file, and the first that the rule holds for this archive.
  const [first] = starts;
  return first && previous && previous.locate() && first[0].locate() === first[1]
    ? starts
    : new Map<ZipEntry, number>();
}

/** What torch.save wrote into the given bytes of a file. */
export function readArchive(file: WeightsFile, start = 0, end = file.size, condense?: PickleHooks['entry']): unknown {
  const entries = readZipDirectory(new FileCursor(file, damaged, start, end));
  const starts = start === 0 ? alignedStarts(entries) : undefined;
  const locate = (entry: ZipEntry): number => {
    if (entry.method === 'stored') return starts?.get(entry) ?? entry.locate();
    throw inputError(
      file.name,
      'this file was compressed after it was saved',
      'Load it and save it again with torch.save',
    );
  };
  const pickleName = [...entries.keys()].find((name) => /^[^/]*\/data\.pkl$/.test(name)) ?? '';
  const root = pickleName.slice(0, -'data.pkl'.length);
  const cursorOf = (name: string): FileCursor | undefined => {
    const entry = entries.get(name);
    return entry && new FileCursor(file, damaged, locate(entry), locate(entry) + entry.size);
  };
  const pickle = cursorOf(pickleName);
  if (!pickle) throw damaged(file.name, 'this file is a ZIP archive, but was not written by torch.save');
  if (cursorOf(`${root}byteorder`)?.bytes(3).toString() === 'big')
    throw inputError(file.name, 'this file was saved on a big-endian machine', 'Save it as safetensors');
  const storages = new Map<string, Storage>();
  const value = readPickle(pickle, hooksFor(file, storages, condense));
  for (const [key, storage] of storages) {
    const entry = entries.get(`${root}data/${key}`);
    if (entry && entry.size >= storage.bytes) storage.start = locate(entry);
  }
  return value;
}

/** Before PyTorch 1.6: five pickles in a row, then each storage behind its element count. */
function readLegacy(file: WeightsFile, condense?: PickleHooks['entry']): unknown {
  const cursor = new FileCursor(file, damaged);
  if (file.start[0] !== 0x80 || readPickle(cursor) !== LEGACY_MAGIC)
    throw damaged(file.name, 'this file was not written by torch.save');
  const storages = new Map<string, Storage>();
  const [, , value, keys] = [{}, {}, hooksFor(file, storages, condense), {}].map((hooks) => readPickle(cursor, hooks));
  for (const key of isList(keys) ? keys : []) {
    const storage = typeof key === 'string' ? storages.get(key) : undefined;
    if (!storage || cursor.unsigned(8) * storage.type.bytes !== storage.bytes)
      throw damaged(file.name, 'its tensor storages do not match the storage list in the file');
    storage.start = cursor.skip(storage.bytes);
  }
  return value;
}

/** A quick check that the file was saved to its end. */
export function requireWholeArchive(name: string): void {
  const file = openWeightsFile(name);
  if (isZip(file.start)) findDirectory(new FileCursor(file, damaged));
  else readLegacy(file);
}

/**
 * What torch.save wrote, as plain data (see readPickle). Tensors become TorchTensors, and an object of any other class
 * an inert PythonObject. Nothing in the file is run, and no tensor's values are read.
 */
export function readTorchFile(name: string, condense?: PickleHooks['entry']): unknown {
  const file = openWeightsFile(name);
  return isZip(file.start) ? readArchive(file, 0, file.size, condense) : readLegacy(file, condense);
}
