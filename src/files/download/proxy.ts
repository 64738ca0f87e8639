import type { Dispatcher } from 'undici';
import { inputError } from '../../base/errors';

/** As in Python, the lower-case variable wins, even when it is empty. */
function spellingOf(name: string): string {
  return name in process.env ? name : name.toUpperCase();
}

/** The variable that names the proxy for "http:" or "https:". */
function proxyVariable(protocol: string): string | undefined {
  return [`${protocol.slice(0, -1)}_proxy`, 'all_proxy'].map(spellingOf).find((name) => process.env[name]);
}

function proxyFor(protocol: string): string {
  const variable = proxyVariable(protocol);
  if (!variable) return '';
  const value = String(process.env[variable]).trim();
  const address = value.includes('://') ? value : `http://${value}`;
  if (URL.canParse(address) && /^https?:$/.test(new URL(address).protocol)) return address;
  // The value may hold a password, so it is not quoted.
  throw inputError(
    variable,
    'the value is not the address of an HTTP proxy',
    'Write it as http://host:port, or unset it',
  );
}

/** Routes fetch by the proxy variables. With none set, fetch keeps its own route, which follows the editor's settings. */
export async function proxyDispatcher(): Promise<Dispatcher | undefined> {
  if (!['http:', 'https:'].some(proxyVariable)) return undefined;
  const { Agent, EnvHttpProxyAgent } = await import('undici');
  return new Agent({
    // Left to itself, undici would send HTTPS through HTTP_PROXY, and ask for a tunnel even for plain HTTP.
    factory: (origin) => {
      const proxy = proxyFor(new URL(origin).protocol);
      return new EnvHttpProxyAgent({ httpProxy: proxy, httpsProxy: proxy, proxyTunnel: false });
    },
  });
}
