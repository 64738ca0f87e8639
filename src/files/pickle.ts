import { errorOf, inputError, type InputError } from '../base/errors';
import type { JsonObject } from '../base/json';
import type { FileCursor } from './cursor';
import { BINGET, LONG_BINGET, MOST_NAME_BYTES, Opcodes, STOP } from './pickleOpcodes';

const MOST_TEXT_BYTES = 2 ** 26;
/** A state dict of 100,000 sharded tensors takes about 30 million. */
const MOST_STEPS = 6e7;
/** Containers cost extra steps for the memory they take, so that a small file cannot allocate gigabytes. */
const STEPS_OF = { list: 1, dict: 6, object: 12 };
const MOST_OPEN_MARKS = 10_000;
const MOST_MEMO_FLAGS = 2 ** 22;
/** Most recalls are of the first few values, such as names of classes and attributes. */
const EARLY_MEMOS = 4096;

/** A class or function that the pickle names, such as "torch.bfloat16". Nothing is ever looked up by it. */
export class PythonName {
  /** Set for the classes whose objects are read as plain lists and dicts. */
  readonly container: 'list' | 'dict' | undefined;

  constructor(readonly name: string) {
    if (/^collections\.(OrderedDict|defaultdict)$/.test(name)) this.container = 'dict';
    else if (/^(builtins|__builtin__)\.(set|frozenset)$|^torch\.Size$/.test(name)) this.container = 'list';
  }
}

/** What Python would have got by calling `className` with `args`. Here nothing is called. */
export class PythonObject {
  constructor(
    readonly className: string,
    readonly args: unknown[],
    /** What __setstate__ would get: usually a dict of the attributes. */
    public state?: unknown,
  ) {}

  /** An attribute, whether the class keeps it in __dict__ or in __slots__. */
  get(attribute: string): unknown {
    const { state } = this;
    if (isDict(state)) return state[attribute];
    for (const part of isList(state) ? state : []) if (isDict(part) && attribute in part) return part[attribute];
    return undefined;
  }
}

/** Follows a path of attributes. Undefined where a value on the way is no object or lacks the next one. */
export function attribute(value: unknown, ...path: string[]): unknown {
  let found = value;
  for (const name of path) found = found instanceof PythonObject ? found.get(name) : undefined;
  return found;
}

/** The name of an object's class without its module, or '' for any other value. */
export function classOf(value: unknown): string {
  return value instanceof PythonObject ? value.className.slice(value.className.lastIndexOf('.') + 1) : '';
}

/** A bytes value, left in the file. */
export class PythonBytes {
  constructor(
    readonly offset: number,
    readonly length: number,
  ) {}
}

export interface PickleHooks {
  /** The value for a persistent id, by which torch.save points at a storage. */
  persistent?(id: unknown): unknown;
  /** Returns the data for a call that the reader recognises. Undefined leaves the call as a PythonObject. */
  known?(name: string, args: unknown[]): unknown;
  /**
   * Sees each object as it is put in a dict, and returns what is kept in its place, if anything. A reader can so condense
   * a million objects as they come. Only this hook sees the entries whose keys are objects or tuples.
   */
  entry?(key: unknown, value: PythonObject): unknown;
  /** Replaces the usual limit, for a kind of file that is larger and whose objects are condensed. */
  mostSteps?: number;
}

/** It inherits nothing, so a key such as "__proto__" is a key like any other. Object.create(null) is far slower. */
class Dict {
  [key: string]: unknown;
}
Object.setPrototypeOf(Dict.prototype, null);
Reflect.deleteProperty(Dict.prototype, 'constructor');

export function isDict(value: unknown): value is JsonObject {
  return value instanceof Dict;
}

export function isList(value: unknown): value is unknown[] {
  return Array.isArray(value);
}

/** Python memoizes nearly every value and recalls few. A first pass finds those few, so that the rest can be freed. */
class Memo {
  /** A flag stands for every index with the same low bits. */
  private readonly isRecalled: Uint8Array;
  private readonly mask: number;
  private readonly early: unknown[] = [];
  private readonly late = new Map<number, unknown>();
  length = 0;

  constructor(cursor: FileCursor, mostSteps: number) {
    const size = Math.min(2 ** Math.ceil(Math.log2(Math.max(cursor.end - cursor.position, 1))), MOST_MEMO_FLAGS);
    const [flags, mask, opcodes] = [new Uint8Array(size), size - 1, new Opcodes(cursor)];
    // The second pass reports any damage.
    errorOf(() => {
      for (
        let step = 0, code = opcodes.next();
        code !== STOP && code !== 0 && step < mostSteps;
        step++, code = opcodes.next()
      ) {
        if (code === BINGET || code === LONG_BINGET) flags[opcodes.argument & mask] = 1;
        else opcodes.skipRest(code);
      }
    });
    [this.isRecalled, this.mask] = [flags, mask];
  }

  set(index: number, value: unknown): void {
    if (index >= this.length) this.length = index + 1;
    if (index < EARLY_MEMOS) this.early[index] = value;
    else if (this.isRecalled[index & this.mask]) this.late.set(index, value);
  }

  get(index: number): unknown {
    return index < EARLY_MEMOS ? this.early[index] : this.late.get(index);
  }
}

class Unpickler {
  private readonly opcodes: Opcodes;
  private readonly memo: Memo;
  private readonly mostSteps: number;
  /** The stack is `values` up to `height`. What lies below `floor` is behind a mark. */
  private readonly values: unknown[] = [null];
  private height = 0;
  private floor = 0;
  private readonly outerFloors: number[] = [];
  private steps = 0;

  constructor(
    private readonly cursor: FileCursor,
    private readonly hooks: PickleHooks,
  ) {
    this.mostSteps = hooks.mostSteps ?? MOST_STEPS;
    this.opcodes = new Opcodes(cursor);
    this.memo = new Memo(cursor, this.mostSteps);
  }

  /** The comments give each opcode's name in Python's pickletools. */
  // prettier-ignore
  run(): unknown {
    const { opcodes, memo, mostSteps } = this;
    while (this.steps++ < mostSteps) {
      let value: unknown;
      switch (opcodes.next()) {
        case 0x4e: value = null; break; // NONE
        case 0x88: value = true; break; // NEWTRUE
        case 0x89: value = false; break; // NEWFALSE
        case 0x4b: case 0x4d: value = opcodes.argument; break; // BININT1, BININT2
        case 0x4a: value = opcodes.argument | 0; break; // BININT
        case 0x8a: case 0x8b: value = this.long(); break; // LONG1, LONG4
        case 0x47: value = opcodes.float(); break; // BINFLOAT
        case 0x54: case 0x55: case 0x58: case 0x8c: case 0x8d: value = this.text(); break; // BINSTRING, BINUNICODE
        case 0x42: case 0x43: case 0x8e: case 0x96: value = this.bytes(); break; // BINBYTES, BYTEARRAY8
        case 0x63: value = this.named(opcodes.line(), opcodes.line()); break; // GLOBAL
        case 0x93: value = this.named(this.values[this.drop(2)], this.values[this.height + 1]); break; // STACK_GLOBAL

        case 0x29: case 0x5d: case 0x8f: value = this.listFrom(this.height); break; // EMPTY_TUPLE, EMPTY_LIST, EMPTY_SET
        case 0x85: value = this.listFrom(this.below(1)); break; // TUPLE1
        case 0x86: value = this.listFrom(this.below(2)); break; // TUPLE2
        case 0x87: value = this.listFrom(this.below(3)); break; // TUPLE3
        case 0x74: case 0x6c: case 0x91: value = this.listFrom(this.closeMark()); break; // TUPLE, LIST, FROZENSET
        case 0x7d: value = this.newDict(); break; // EMPTY_DICT
        case 0x64: value = this.setItems(this.closeMark(), this.newDict()); break; // DICT
        case 0x52: case 0x81: value = this.call(this.drop(2)); break; // REDUCE, NEWOBJ
        case 0x92: value = this.call(this.drop(3)); break; // NEWOBJ_EX
        case 0x51: value = this.persistent(this.values[this.drop(1)]); break; // BINPERSID
        case 0x32: value = this.values[this.below(1)]; break; // DUP
        case 0x68: case 0x6a: value = memo.get(opcodes.argument); break; // BINGET, LONG_BINGET

        case 0x80: case 0x95: case 0x98: continue; // PROTO, FRAME, READONLY_BUFFER
        case 0x28: this.openMark(); continue; // MARK
        case 0x30: this.drop(1); continue; // POP
        case 0x31: this.height = this.closeMark(); continue; // POP_MARK
        case 0x71: case 0x72: memo.set(opcodes.argument, this.values[this.below(1)]); continue; // BINPUT, LONG_BINPUT
        case 0x94: memo.set(memo.length, this.values[this.below(1)]); continue; // MEMOIZE
        case 0x61: this.append(this.below(1)); continue; // APPEND
        case 0x65: case 0x90: this.append(this.closeMark()); continue; // APPENDS, ADDITEMS
        case 0x73: this.setItems(this.below(2)); continue; // SETITEM
        case 0x75: this.setItems(this.closeMark()); continue; // SETITEMS
        case 0x62: this.build(this.drop(1)); continue; // BUILD
        case 0x2e: this.cursor.position = opcodes.position; return this.values[this.below(1)]; // STOP
      }
      if (value === undefined) throw this.broken();
      this.values[this.height++] = value;
    }
    throw this.tooLarge();
  }

  private broken(): InputError {
    return this.cursor.damaged(`its pickle data is corrupted near byte ${this.opcodes.position}`);
  }

  private tooLarge(): InputError {
    const cause = `its pickle data is over the limit of ${this.mostSteps / 1e6} million operations, or of 64 MiB for one string`;
    return inputError(this.cursor.file.name, cause, 'Save only the weights, or save them as safetensors');
  }

  /** Where the top `count` values start. */
  private below(count: number): number {
    if (this.height - count < this.floor) throw this.broken();
    return this.height - count;
  }

  /** Takes values off the stack, and returns where they lie until the next one is pushed. */
  private drop(count: number): number {
    return (this.height = this.below(count));
  }

  /** The value that the values from `start` on are added to. */
  private targetOf(start: number): unknown {
    if (start <= this.floor) throw this.broken();
    return this.values[start - 1];
  }

  private openMark(): void {
    if (this.outerFloors.push(this.floor) > MOST_OPEN_MARKS) throw this.broken();
    this.floor = this.height;
  }

  /** Returns where the values since the mark start. */
  private closeMark(): number {
    const start = this.floor;
    const outer = this.outerFloors.pop();
    if (outer === undefined) throw this.broken();
    this.floor = outer;
    return start;
  }

  private listFrom(start: number): unknown[] {
    const { values } = this;
    const count = this.height - start;
    this.height = start;
    this.steps += STEPS_OF.list;
    // Nearly all tuples are this short, and a literal is several times quicker than a slice.
    if (count === 0) return [];
    if (count === 1) return [values[start]];
    return count === 2 ? [values[start], values[start + 1]] : values.slice(start, start + count);
  }

  private newDict(): JsonObject {
    this.steps += STEPS_OF.dict;
    return new Dict();
  }

  private text(): string {
    if (this.opcodes.argument > MOST_TEXT_BYTES) throw this.tooLarge();
    return this.opcodes.text(this.opcodes.argument);
  }

  private bytes(): PythonBytes {
    return new PythonBytes(this.opcodes.skip(this.opcodes.argument), this.opcodes.argument);
  }

  private long(): number {
    if (this.opcodes.argument > MOST_NAME_BYTES) throw this.broken();
    return this.opcodes.integer(this.opcodes.argument);
  }

  private named(...parts: unknown[]): PythonName {
    if (!parts.every((part) => typeof part === 'string' && part.length <= MOST_NAME_BYTES)) throw this.broken();
    return new PythonName(parts.join('.'));
  }

  private persistent(id: unknown): unknown {
    this.steps += STEPS_OF.object;
    return this.hooks.persistent?.(id) ?? new PythonObject('persistent id', [id]);
  }

  private call(start: number): unknown {
    const callee = this.values[start];
    const args = this.values[start + 1];
    if (!isList(args)) throw this.broken();
    this.steps += STEPS_OF.object;
    if (!(callee instanceof PythonName)) return new PythonObject('', args);
    if (!callee.container) return this.hooks.known?.(callee.name, args) ?? new PythonObject(callee.name, args);
    const items = args.length > 0 && isList(args[0]) ? args[0] : [];
    return callee.container === 'list' ? items : this.dictOfPairs(items);
  }

  /** Each pair is charged, since the memo can supply one long list again and again at one step each. */
  private dictOfPairs(pairs: unknown[]): JsonObject {
    this.steps += STEPS_OF.object * pairs.length;
    const dict = new Dict();
    for (const pair of pairs) {
      if (!isList(pair) || pair.length !== 2) throw this.broken();
      this.setItem(dict, pair[0], pair[1]);
    }
    return dict;
  }

  /** The items of a subclass of list or dict are not kept. */
  private append(start: number): void {
    const list = this.targetOf(start);
    if (isList(list)) for (let at = start; at < this.height; at++) list.push(this.values[at]);
    else if (!(list instanceof PythonObject)) throw this.broken();
    this.height = start;
  }

  private setItems(start: number, dict = this.targetOf(start)): unknown {
    const { values, height } = this;
    if ((height - start) % 2 !== 0) throw this.broken();
    if (isDict(dict)) for (let at = start; at < height; at += 2) this.setItem(dict, values[at], values[at + 1]);
    else if (!(dict instanceof PythonObject)) throw this.broken();
    this.height = start;
    return dict;
  }

  private setItem(dict: JsonObject, key: unknown, value: unknown): void {
    const kept = value instanceof PythonObject && this.hooks.entry ? this.hooks.entry(key, value) : value;
    if (kept === undefined) return;
    if (typeof key === 'string') dict[key] = kept;
    else if (typeof key === 'number' || typeof key === 'boolean') dict[String(key)] = kept;
  }

  /** Known types have no state that matters, such as a state dict's _metadata. */
  private build(start: number): void {
    const target = this.targetOf(start);
    if (target instanceof PythonObject) target.state = this.values[start];
  }
}

/**
 * Reads one pickle of protocol 2 to 5 as data. Dicts become objects with string keys; lists, tuples and sets become
 * arrays. The result may hold cycles.
 */
export function readPickle(cursor: FileCursor, hooks: PickleHooks = {}): unknown {
  return new Unpickler(cursor, hooks).run();
}
