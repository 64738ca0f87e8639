/** Requests to the user's inference server. No message quotes its answers, which may echo the key. */
import { inputError, InputError, messageOf } from '../../../base/errors';
import { isObject, type JsonObject } from '../../../base/json';
import { ask } from '../../../files/download/request';
import { Refused, type Waiting } from '../../../files/download/retry';
import { fromEnvironment } from '../../../files/folders';
import { parsePythonJson } from '../../../files/json';
import { SAMPLER_KEY_VARIABLE } from '../../../protocol/jobs';
import { COMPLETIONS, LLAMA_CPP, type Ask, type Dialect, type Drawn } from './dialects';

/** Node's fetch waits no longer than this for an answer to begin. */
const TIMEOUT_SECONDS = { drawing: 290, listing: 20 };
/** vLLM and SGLang queue what they cannot batch. */
const REQUESTS_AT_ONCE = 64;
const CHECK_SERVER = 'Check that vLLM, SGLang or llama-server is running there';

const NEXT_STEPS: Record<number, string | undefined> = {
  400: "Check the server's log for the reason. It may be serving a model with a different vocabulary, or its context length may be too short",
  401: `Put the server's API key in the environment variable ${SAMPLER_KEY_VARIABLE}`,
  403: `Put the server's API key in the environment variable ${SAMPLER_KEY_VARIABLE}`,
};

async function call(url: string, path: string, waiting: Waiting, body?: JsonObject): Promise<JsonObject> {
  const { origin, href } = new URL(path, url.replace(/(\/v1(\/(chat\/)?completions)?)?\/*$/, '/'));
  const key = fromEnvironment(SAMPLER_KEY_VARIABLE)?.trim();
  // fetch would quote such a key in its error.
  if (key && /[^ -~]/.test(key))
    throw inputError(
      SAMPLER_KEY_VARIABLE,
      'the value contains characters that are not valid in an API key',
      'Set it to just the key',
    );
  const { text } = await ask({
    ...waiting,
    url: href,
    headers: { 'content-type': 'application/json', ...(key && { authorization: `Bearer ${key}` }) },
    timeoutSeconds: body ? TIMEOUT_SECONDS.drawing : TIMEOUT_SECONDS.listing,
    // The prompts go only where the user said.
    redirect: 'manual',
    ...(body && { method: 'POST', body: JSON.stringify(body) }),
  }).catch((error: unknown) => {
    if (waiting.signal.aborted || error instanceof InputError) throw error;
    const nextStep = (error instanceof Refused && NEXT_STEPS[error.status]) || CHECK_SERVER;
    throw inputError(origin, `the request for /${path} failed (${messageOf(error)})`, nextStep);
  });
  try {
    const answer = parsePythonJson(text);
    if (isObject(answer)) return answer;
  } catch {
    // Reported below.
  }
  throw inputError(origin, `the server's response to /${path} is not JSON, or is a redirect`, CHECK_SERVER);
}

export interface Server {
  origin: string;
  /** The name under which it serves the model. */
  model: string;
  /** The most tokens in a prompt and its response, if it says. */
  context: number;
  requestsAtOnce: number;
  draw(ask: Omit<Ask, 'model'>, waiting: Waiting): Promise<Drawn>;
}

/** A server with adapters lists several models. `names` are the folder and the names of the one that is wanted. */
function modelAmong(listed: JsonObject[], names: string[], origin: string): JsonObject {
  const isNamed = ({ id, root }: JsonObject): boolean => names.some((name) => name === id || name === root);
  const bases = listed.filter(({ parent }) => !parent);
  const model = listed.find(isNamed) ?? (bases.length === 1 ? bases[0] : undefined);
  if (model) return model;
  const cause = `the server lists ${listed.length} models, but none is named ${names.join(' or ')}`;
  throw inputError(origin, cause, 'Serve only that model, or serve it under one of those names');
}

export async function connect(url: string, names: string[], waiting: Waiting): Promise<Server> {
  const { origin } = new URL(url);
  const { data } = await call(url, 'v1/models', waiting);
  const listed = modelAmong(Array.isArray(data) ? data.filter(isObject) : [], names, origin);
  const model = String(listed.id);
  const isLlama = listed.owned_by === 'llamacpp';
  const dialect: Dialect = isLlama ? LLAMA_CPP : COMPLETIONS;
  // More requests than it has slots would push each other's prompts out of its cache.
  const slots = isLlama ? Number((await call(url, 'props', waiting)).total_slots) : NaN;
  return {
    origin,
    model,
    context: Number(isObject(listed.meta) ? listed.meta.n_ctx : listed.max_model_len) || Infinity,
    requestsAtOnce: slots >= 1 ? Math.min(slots, REQUESTS_AT_ONCE) : REQUESTS_AT_ONCE,
    async draw(asked, drawing) {
      const drawn = dialect.read(await call(url, dialect.path, drawing, dialect.bodyOf({ ...asked, model })));
      if (drawn && drawn.ids.length > 0) return drawn;
      const nextStep = 'Use llama-server, or a version of vLLM or SGLang that supports return_token_ids';
      throw inputError(
        origin,
        "the server's response does not include the sampled token ids or their log-probabilities",
        nextStep,
      );
    },
  };
}
