import AdmZip from 'adm-zip';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { onTestFinished } from 'vitest';

/** The component with a tiny wheel in place of the real one. Each library holds its own name. */
export function withTinyWheel(component, further: string[] = []) {
  const zip = new AdmZip();
  for (const name of [...component.libraries, ...further])
    zip.addFile(`some/folder/${name}`, Buffer.from(name.repeat(50)));
  const content = zip.toBuffer();
  const sha256 = createHash('sha256').update(content).digest('hex');
  return { ...component, content, wheel: { ...component.wheel, bytes: content.length, sha256 } };
}

/** A server on loopback that notes its requests, until the test ends. */
export async function listen(handler) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push({ url: request.url, login: request.headers.authorization });
    handler(request, response);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { server, requests, url: `http://127.0.0.1:${server.address().port}` };
}

/** A package index that keeps its files at another origin. `send` may answer for a file in its own way. */
export async function startMockIndex(components, send = (content, response) => response.end(content)) {
  const storage = await listen(({ url }, response) =>
    send(components.find(({ wheel }) => url === `/files/${wheel.file}?a=1&b=2`).content, response),
  );
  const index = await listen(({ url }, response) => {
    const wheel = components.find((each) => url === `/simple/${each.wheel.project}/`)?.wheel;
    if (!wheel) return response.writeHead(404).end();
    const links = [`old-${wheel.file}`, `${wheel.file}.metadata`, wheel.file].map(
      (file) => `<a href="${storage.url}/files/${file}?a=1&amp;b=2#sha256=0">${file}</a>`,
    );
    response.end(links.join('<br>'));
  });
  return { url: `${index.url}/simple`, requests: index.requests, downloads: storage.requests };
}
