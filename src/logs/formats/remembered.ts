import { MAX_KEY_LENGTH } from '../reader';

const MAX_KEYS = 20_000;

/** Every row repeats the same few keys, so what is worked out from a key is kept. */
export function remembered<Result>(workOut: (key: string) => Result): (key: string) => Result {
  const results = new Map<string, Result>();
  return (key) => {
    let result = results.get(key);
    if (result === undefined) {
      if (key.length > MAX_KEY_LENGTH) return workOut(key);
      if (results.size >= MAX_KEYS) results.clear();
      // A key may be a slice that would keep its whole piece of the log alive.
      const copy = Buffer.from(key, 'utf16le').toString('utf16le');
      // As a property name it is the very string that JSON.parse gives, so that a look-up compares no characters.
      results.set(Object.keys({ [copy]: 0 })[0], (result = workOut(copy)));
    }
    return result;
  };
}
