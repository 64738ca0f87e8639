/** The variables that huggingface_hub reads, with its defaults and its order of precedence. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { inputError } from '../../base/errors';
import { expandHome, fromEnvironment, xdgCacheFolder } from '../../files/folders';
import { readText } from '../../files/read';

const DEFAULT_TIMEOUT_SECONDS = 10;

function isOn(variable: string): boolean {
  return /^(1|true|yes|on)$/i.test(fromEnvironment(variable) ?? '');
}

/** A path that was set outside a shell may still hold "~" and other variables. */
function pathIn(variable: string): string | undefined {
  const path = fromEnvironment(variable);
  const valueOf = (whole: string, bare?: string, braced?: string): string => process.env[bare ?? braced ?? ''] ?? whole;
  return path && expandHome(path).replace(/\$(?:(\w+)|\{(\w+)\})/g, valueOf);
}

function hubHome(): string {
  return pathIn('HF_HOME') ?? join(expandHome(xdgCacheFolder()), 'huggingface');
}

export function hubCacheFolder(): string {
  return pathIn('HF_HUB_CACHE') ?? pathIn('HUGGINGFACE_HUB_CACHE') ?? join(hubHome(), 'hub');
}

export function hubEndpoint(): string {
  const endpoint = (fromEnvironment('HF_ENDPOINT') ?? 'https://huggingface.co').replace(/\/+$/, '');
  // Error messages quote the endpoint, so it must not hold credentials.
  if (/^([^/]*\/\/)?[^/]*@/.test(endpoint))
    throw inputError(
      'HF_ENDPOINT',
      'the address contains a user name or password',
      'Put the token in HF_TOKEN instead',
    );
  if (!/^https?:\/\//i.test(endpoint) || !URL.canParse(endpoint))
    throw inputError(
      'HF_ENDPOINT',
      'the value is not an http or https address',
      'Write it as https://host, or unset it',
    );
  return endpoint;
}

/** The variable that forbids using the network, if one does. */
export function offlineVariable(): string | undefined {
  const variable = ['HF_HUB_OFFLINE', 'TRANSFORMERS_OFFLINE'].find(fromEnvironment);
  return variable && isOn(variable) ? variable : undefined;
}

export function timeoutSeconds(variable: 'HF_HUB_ETAG_TIMEOUT' | 'HF_HUB_DOWNLOAD_TIMEOUT'): number {
  const seconds = Number(fromEnvironment(variable));
  return seconds > 0 ? seconds : DEFAULT_TIMEOUT_SECONDS;
}

/** The token to send and where it comes from, or else why none is sent. */
export type Login = { token: string; source: string } | { token?: undefined; reason: string };

export function hubLogin(): Login {
  if (isOn('HF_HUB_DISABLE_IMPLICIT_TOKEN'))
    return { reason: 'HF_HUB_DISABLE_IMPLICIT_TOKEN prevents any token from being sent' };
  const variable = ['HF_TOKEN', 'HUGGING_FACE_HUB_TOKEN'].find((name) => fromEnvironment(name)?.trim());
  const source = variable ?? pathIn('HF_TOKEN_PATH') ?? join(hubHome(), 'token');
  const written = variable ? fromEnvironment(variable) : existsSync(source) ? readText(source) : undefined;
  const token = written?.replace(/[\r\n]/g, '').trim();
  if (!token) return { reason: 'no token is set' };
  // A malformed token would be quoted in fetch's error, and so reach a log.
  return /^[\x21-\x7e]+$/.test(token) ? { token, source } : { reason: `the token in ${source} is malformed` };
}
