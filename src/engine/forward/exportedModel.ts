import { InferenceSession, Tensor } from 'onnxruntime-node';
import { inputError, messageOf, type InputError } from '../../base/errors';
import { range } from '../../base/lists';
import { sessionOptions } from '../devices/runtime';
import { pathWithin } from './chunks';
import type { Pass } from './forward';
import { createRows, type Rows } from './rows';
import type { TokenTree } from './tokenTree';

/** A user's own ONNX graph from token ids to logits. */
export interface Export {
  file: string;
  vocabSize: number;
}

const EXPORT_AGAIN =
  'Export it again in float32, with input_ids as input, logits as output and a dynamic sequence length: optimum-cli export onnx --task text-generation';
/** The work per token that progress assumes, since the graph's real size is unknown. */
export const EXPORT_WORK = 1e9;
/** The allowed change in a logit. Rounding stays far below it, and attention to later tokens far exceeds it. */
const CAUSAL_TOLERANCE = 1e-2;

function unusable(file: string, cause: string): InputError {
  return inputError(file, cause, EXPORT_AGAIN);
}

function integers(type: string, values: number[], shape: number[]): Tensor | undefined {
  if (type === 'int64') return new Tensor(BigInt64Array.from(values, BigInt), shape);
  if (type === 'int32') return new Tensor(Int32Array.from(values), shape);
  if (type === 'bool') return new Tensor('bool', Uint8Array.from(values), shape);
  return type === 'float32' ? new Tensor(Float32Array.from(values), shape) : undefined;
}

/** Builds one of a decoder's usual inputs, with an empty KV cache if the graph wants one. */
function feedFor(input: InferenceSession.ValueMetadata, ids: number[], alone: boolean): Tensor | undefined {
  if (!input.isTensor) return undefined;
  const { name, type, shape } = input;
  const row = (values: number[]): Tensor | undefined => integers(type, values, [1, ids.length]);
  if (name === 'input_ids' || (alone && type.startsWith('int'))) return row(ids);
  if (name === 'attention_mask') return row(ids.map(() => 1));
  if (name === 'position_ids') return row(ids.map((_, position) => position));
  if (name === 'use_cache_branch') return integers(type, [0], [1]);
  if (!/^past_key_values\.\d+\.(key|value)$/.test(name) || type !== 'float32') return undefined;
  return new Tensor(
    new Float32Array(0),
    shape.map((size, axis) => (typeof size === 'number' ? size : Number(axis === 0))),
  );
}

async function logitsOf(session: InferenceSession, { file, vocabSize }: Export, ids: number[]): Promise<Float32Array> {
  const feeds = session.inputMetadata.map((input) => {
    const feed = feedFor(input, ids, session.inputNames.length === 1);
    if (!feed) throw unusable(file, `the model has an input "${input.name}" that RunLens does not support`);
    return [input.name, feed] as const;
  });
  const name = session.outputNames.length === 1 ? session.outputNames[0] : 'logits';
  if (!session.outputNames.includes(name)) throw unusable(file, 'the model has no output named "logits"');
  const { [name]: logits } = await session.run(Object.fromEntries(feeds), [name]).catch((error: unknown) => {
    throw unusable(
      file,
      `the model fails on an input of ${ids.length} tokens (${messageOf(error).replace(/\s+/g, ' ').slice(0, 300)})`,
    );
  });
  if (logits.type !== 'float32')
    throw unusable(file, `its logits are ${logits.type}, which is not precise enough for KL`);
  if (String(logits.dims) !== String([1, ids.length, vocabSize])) {
    const cause = `its output has shape [${logits.dims.join(', ')}], but logits should have shape [1, ${ids.length}, ${vocabSize}]`;
    throw inputError(
      file,
      cause,
      "Export the model with its LM head, and keep the model's config.json in the same folder",
    );
  }
  return logits.data as Float32Array;
}

/** A graph that looks ahead, or that was traced for one length, gives believable logits that mean nothing. */
async function requireCausal(session: InferenceSession, model: Export, text: number[]): Promise<void> {
  const ids = text.slice(0, 16);
  if (ids.length < 2) return;
  const [whole, start] = [
    await logitsOf(session, model, ids),
    await logitsOf(session, model, ids.slice(0, ids.length >> 1)),
  ];
  if (start.some((logit, index) => Math.abs(logit - whole[index]) > CAUSAL_TOLERANCE))
    throw unusable(
      model.file,
      "a token's logits depend on later tokens, which happens in quantized or non-causal models",
    );
}

/** The nodes of each path from a root to a leaf. */
function wholeTexts(tree: TokenTree): number[][] {
  const leaves = range(0, tree.parents.length).filter((node) => tree.parents[node + 1] !== node);
  return leaves.map((leaf) => pathWithin(tree, 0, leaf));
}

/**
 * The logits at each scored token: [rows, vocabulary].
 * They are computed on the CPU, since the check of a GPU covers only the operators that RunLens writes.
 */
export async function exportedLogits({ tree, limits, onWork }: Pass, model: Export): Promise<Rows> {
  const session = await InferenceSession.create(model.file, sessionOptions({ device: 'cpu' })).catch(
    (error: unknown) => {
      throw unusable(model.file, `ONNX Runtime cannot load this model (${messageOf(error).slice(0, 300)})`);
    },
  );
  try {
    const texts = wholeTexts(tree);
    const idsOf = (nodes: number[]): number[] => nodes.map((node) => tree.tokens[node]);
    await requireCausal(session, model, idsOf(texts.find(({ length }) => length === tree.longest) ?? []));
    const rows = createRows(tree.rowNodes.length, model.vocabSize, limits.statesInMemory);
    let [row, done] = [0, 0];
    for (const nodes of texts) {
      const logits = await logitsOf(session, model, idsOf(nodes));
      const end = nodes[nodes.length - 1] + 1;
      // Rows are in node order, so every unwritten row before this text's end belongs to this text.
      for (; tree.rowNodes[row] < end; row++) {
        const at = tree.positions[tree.rowNodes[row]] * model.vocabSize;
        rows.write(row, logits.subarray(at, at + model.vocabSize));
      }
      onWork((end - done) * EXPORT_WORK);
      done = end;
    }
    return rows;
  } finally {
    await session.release();
  }
}
