import { FileCursor } from '../../files/cursor';
import { unpickle, type PickleHooks } from '../../files/pickle';
import type { Cursor } from '../cursor';
import { damaged } from '../damage';

export { isDict, isList, PythonBytes, PythonName, PythonObject, type PickleHooks } from '../../files/pickle';

export function readPickle(cursor: Cursor, hooks: PickleHooks = {}): unknown {
  const own = new FileCursor(cursor.file, damaged, cursor.position);
  const value = unpickle(own, hooks);
  cursor.skip(own.position - cursor.position);
  return value;
}
