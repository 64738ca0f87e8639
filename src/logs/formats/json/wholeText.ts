import { inputError } from '../../../base/errors';
import { decoderFor } from '../../lines';
import type { LogHead, LogReader } from '../../reader';

const MAX_BYTES = 256 * 2 ** 20;

/** A reader for a file that is one JSON value, and so can be read only once it is whole. */
export function wholeText(head: LogHead, read: (text: string) => void): LogReader {
  const decode = decoderFor(head.bytes);
  let [text, size] = ['', 0];
  return {
    push(bytes) {
      size += bytes.length;
      if (size > MAX_BYTES)
        throw inputError(
          head.file,
          'this file is over the limit of 256 MiB for one JSON value',
          'Save it as JSON Lines',
        );
      text += decode(bytes);
    },
    pause: () => {},
    end() {
      read(text);
      text = '';
      return true;
    },
  };
}
