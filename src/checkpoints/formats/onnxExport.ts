import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { inputError } from '../../base/errors';
import { FileCursor } from '../../files/cursor';
import { isInside } from '../../files/folders';
import { namesIn, statOf } from '../../files/read';
import { damaged, openWeightsFile, requireLinkToWeights } from '../damage';

const USUAL_NAMES = ['model.onnx', 'decoder_model.onnx'];

/** Finds a user's own ONNX export: the path itself, or a file in that folder or in its onnx/. */
export function findOnnxFile(path: string): string | undefined {
  if (path.endsWith('.onnx') && statOf(path)?.isFile()) return path;
  const folders = [path, join(path, 'onnx')];
  const usual = folders.flatMap((folder) => USUAL_NAMES.map((name) => join(folder, name))).find(existsSync);
  if (usual) return usual;
  const all = folders.flatMap((folder) =>
    namesIn(folder).flatMap((name) => (name.endsWith('.onnx') ? [join(folder, name)] : [])),
  );
  return all.length === 1 ? all[0] : undefined;
}

/** By protobuf field number, the messages that lead from a model to its tensors' external data. */
const INNER_MESSAGES: Record<string, Record<number, string>> = {
  model: { 7: 'graph' },
  graph: { 1: 'node', 5: 'tensor' },
  node: { 5: 'attribute' },
  attribute: { 5: 'tensor', 6: 'graph' },
  tensor: { 13: 'entry' },
};
const MOST_DEPTH = 100;
const LONGEST_PATH = 2 ** 15;

function varint(cursor: FileCursor): number {
  let value = 0;
  for (let scale = 1; ; scale *= 128) {
    const byte = cursor.unsigned(1);
    value += (byte & 127) * scale;
    if (byte < 128) return value;
  }
}

/** Walks the message that ends at `end`, skipping the weights. */
function collectLocations(cursor: FileCursor, message: string, end: number, found: Set<string>, depth: number): void {
  const texts: string[] = [];
  while (cursor.position < end) {
    const tag = varint(cursor);
    const [field, wireType] = [Math.floor(tag / 8), tag % 8];
    if (wireType === 0) varint(cursor);
    else if (wireType === 1 || wireType === 5) cursor.skip(wireType === 1 ? 8 : 4);
    else if (wireType !== 2 || depth > MOST_DEPTH) throw damaged(cursor.file.name, 'this file is not an ONNX model');
    else {
      const [length, inner] = [varint(cursor), INNER_MESSAGES[message]?.[field]];
      if (inner) collectLocations(cursor, inner, cursor.position + length, found, depth + 1);
      else if (message === 'entry' && length <= LONGEST_PATH) texts.push(cursor.bytes(length).toString());
      else if (message === 'entry') throw damaged(cursor.file.name, 'this file is not an ONNX model');
      else cursor.skip(length);
    }
  }
  if (texts[0] === 'location' && texts[1]) found.add(texts[1]);
}

/** The export and the files of external data that it names. */
export function onnxFilesOf(onnxFile: string): string[] {
  const file = openWeightsFile(onnxFile);
  const locations = new Set<string>();
  collectLocations(new FileCursor(file, damaged), 'model', file.size, locations, 0);
  const data = [...locations].map((location) => resolve(dirname(onnxFile), location));
  for (const each of data) {
    if (!isInside(dirname(onnxFile), each))
      throw inputError(
        onnxFile,
        `its weights are in ${each}, outside its folder`,
        'Export the model with its external data in the same folder',
      );
    if (!existsSync(each)) throw damaged(each, "this file, which contains the ONNX export's weights, is missing");
    requireLinkToWeights(each);
  }
  return [onnxFile, ...data];
}
