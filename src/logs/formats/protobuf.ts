import { WireType, type BinaryReader } from '@bufbuild/protobuf/wire';

export const MAX_RECORD_BYTES = 16 * 2 ** 20;
export const OVERSIZED_RECORD = 'record larger than 16 MiB';

/** A field's number and wire type, as they are written before its value. */
export const varintField = (field: number): number => (field << 3) | WireType.Varint;
export const doubleField = (field: number): number => (field << 3) | WireType.Bit64;
export const bytesField = (field: number): number => (field << 3) | WireType.LengthDelimited;
export const floatField = (field: number): number => (field << 3) | WireType.Bit32;

/** Reads the length of a nested message, and returns where it ends. */
export function endOfMessage(reader: BinaryReader): number {
  const length = reader.uint32();
  if (length > reader.len - reader.pos) throw new RangeError('a message runs past the end of its record');
  return reader.pos + length;
}

export function skipField(reader: BinaryReader, tag: number): void {
  const type: WireType = tag & 7;
  if (type === WireType.LengthDelimited) reader.pos = endOfMessage(reader);
  else if (type === WireType.StartGroup) throw new RangeError('protobuf groups are not supported');
  else reader.skip(type);
}

/** Calls `read` at each field that has this tag, up to `end`. */
export function forEachField(reader: BinaryReader, end: number, wanted: number, read: () => void): void {
  while (reader.pos < end) {
    const tag = reader.uint32();
    if (tag === wanted) read();
    else skipField(reader, tag);
  }
}
