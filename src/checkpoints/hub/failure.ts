/** Says why a download failed, and what to do. The hub's own words are never quoted, since they may echo the token. */
import { codeOf, inputError, InputError, messageOf } from '../../base/errors';
import { formatSeconds } from '../../base/format';
import { Refused, Stalled } from '../../files/download/retry';
import { splitRevision } from './cache';
import { hubCacheFolder, hubEndpoint, hubLogin } from './environment';

const LOG_IN = 'set HF_TOKEN or run "hf auth login"';

type Explanation = [cause: string, nextStep: string];

/** The hub names most causes in a header. To a visitor with no token, a wrong id and a private model are both a 401. */
function explainRefusal(name: string, { status, headers, origin, waitSeconds }: Refused): Explanation {
  const [{ id, revision }, endpoint, login] = [splitRevision(name), hubEndpoint(), hubLogin()];
  const [code, said] = [headers.get('x-error-code'), headers.get('x-error-message')];
  const later = waitSeconds ? `Try again in ${formatSeconds(waitSeconds)}` : 'Try again later';
  if (origin !== new URL(endpoint).origin)
    return [
      `${endpoint} redirected the request to another server, which returned HTTP ${status}`,
      `${later}, or check whether a firewall blocks the hub's storage servers`,
    ];

  const token = login.token === undefined ? undefined : `the token in ${login.source}`;
  const noToken = login.token === undefined ? login.reason : undefined;
  if (code === 'RevisionNotFound')
    return [`this model has no branch, tag or commit "${revision}"`, `Check the revision at ${endpoint}/${id}`];
  if (code === 'EntryNotFound') return [`${endpoint} lists a file for this model but cannot find it`, later];
  if (code === 'GatedRepo') {
    const access = `Request access at ${endpoint}/${id}`;
    if (!token) return [`this is a gated model, and ${noToken}`, `${access}, then ${LOG_IN}`];
    if (status === 401)
      return [`this is a gated model, and ${endpoint} does not accept ${token}`, `Create a new token, then ${LOG_IN}`];
    return [
      `this is a gated model, and ${token} has no access to it`,
      `${access}, and check that the token may read gated models`,
    ];
  }
  if (said === 'Access to this resource is disabled.')
    return [`${endpoint} has disabled access to this model`, 'Choose another model, or a local folder'];
  if (status === 401 && token && code !== 'RepoNotFound')
    return [
      `${endpoint} does not accept ${token}`,
      `Remove that token if the model is public, or else create a new one and ${LOG_IN}`,
    ];
  if (status === 401 || status === 404) {
    const cause = `${endpoint} has no such model, or it is private and ${token ? `${token} cannot access it` : noToken}`;
    return [cause, `Check the id; for a private model, ${token ? 'use a token that can read it' : LOG_IN}`];
  }
  if (status === 429 || code === 'EgressLimitReached')
    return [`${endpoint} is rate-limiting downloads`, token ? later : `${later}, or ${LOG_IN} for a higher limit`];
  if (status === 403)
    return [
      `${endpoint} forbids the download (403)`,
      token ? `Check the permissions of ${token}` : `Check any proxy's rules, or ${LOG_IN}`,
    ];
  return [
    `${endpoint} returned HTTP ${status}`,
    status < 500 && status !== 408 ? 'Check HF_ENDPOINT and any proxy' : later,
  ];
}

function explain(name: string, error: unknown, file: string | undefined): Explanation {
  if (error instanceof Refused) return explainRefusal(name, error);
  // Only errors of the disk still have a code here.
  if (codeOf(error))
    return [
      `the model cannot be saved in ${hubCacheFolder()} (${messageOf(error)})`,
      'Free some disk space, or set HF_HUB_CACHE to a folder that you can write to',
    ];
  const timeout = file ? 'HF_HUB_DOWNLOAD_TIMEOUT' : 'HF_HUB_ETAG_TIMEOUT';
  const said = error instanceof SyntaxError ? 'the response is not JSON' : messageOf(error);
  return [
    `${file ?? 'the model'} cannot be downloaded from ${hubEndpoint()} (${said.replaceAll(hubLogin().token ?? '\0', '(token)')})`,
    `Check the network and any proxy and try again, or ${error instanceof Stalled ? `raise ${timeout}` : 'pick a folder'}`,
  ];
}

/** Turns any failure of `work` but a cancellation into one message. `file` is the file that `work` downloads. */
export async function explained<T>(
  name: string,
  signal: AbortSignal,
  work: () => Promise<T>,
  file?: string,
): Promise<T> {
  try {
    return await work();
  } catch (error) {
    signal.throwIfAborted();
    throw error instanceof InputError ? error : inputError(splitRevision(name).id, ...explain(name, error, file));
  }
}
