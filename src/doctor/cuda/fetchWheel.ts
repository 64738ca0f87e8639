/** Downloads a wheel from a Python package index (the "simple" API of PEP 503). */
import { unescape } from 'node:querystring';
import { codeOf, inputError, messageOf } from '../../base/errors';
import type { Wheel } from '../../cuda/components';
import { downloadFile, type Download } from '../../files/download/file';
import { ask, type Request } from '../../files/download/request';
import type { Waiting } from '../../files/download/retry';
import { indexLabel } from './packageIndex';

/** A mirror may fetch a whole wheel itself before it answers. */
const TIMEOUT_SECONDS = 120;

/** The index's password is sent only to its own origin. */
function requestTo(index: URL, address: URL, accept: string, { signal, onWait }: Waiting): Request {
  const login = Buffer.from(unescape(`${index.username}:${index.password}`)).toString('base64');
  const mayLogIn = index.username !== '' && address.origin === index.origin;
  const headers = { accept, ...(mayLogIn && { authorization: `Basic ${login}` }) };
  return { url: indexLabel(address) + address.search, headers, timeoutSeconds: TIMEOUT_SECONDS, signal, onWait };
}

async function addressOf(wheel: Wheel, index: URL, waiting: Waiting): Promise<URL> {
  const page = new URL(`${indexLabel(index).replace(/\/*$/, '')}/${wheel.project}/`);
  const { text, url } = await ask(requestTo(index, page, 'text/html', waiting));
  const link = [...text.matchAll(/href=["']?([^"'\s>]+)/gi)]
    .map(([, href]) => href.replaceAll('&amp;', '&'))
    .find((href) => unescape(href.split(/[?#]/)[0]).split('/').at(-1) === wheel.file);
  if (!link) throw new Error('the index does not list this file');
  return new URL(link, url);
}

export async function fetchWheel(
  wheel: Wheel,
  indexes: URL[],
  into: Pick<Download, 'file' | 'stem' | 'onProgress' | keyof Waiting>,
): Promise<void> {
  const failures: string[] = [];
  for (const index of indexes) {
    try {
      const request = requestTo(index, await addressOf(wheel, index, into), '*/*', into);
      return await downloadFile({ ...request, ...into, bytes: wheel.bytes, checksum: wheel.sha256 });
    } catch (error) {
      into.signal.throwIfAborted();
      // Another index would not mend the disk or a setting.
      if (codeOf(error)) throw error;
      failures.push(`${indexLabel(index)} (${messageOf(error)})`);
    }
  }
  throw inputError(
    wheel.file,
    `it cannot be downloaded from ${failures.join(' or ')}`,
    `Check the network and any proxy, choose another package index, or run "pip install ${wheel.project}==${wheel.version}" and run the CUDA setup again`,
  );
}
