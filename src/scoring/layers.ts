import { readFloats, sliceRows } from '../checkpoints/tensor';
import { attentionsOf, type Decoder } from '../models/decoder';
import { rotaryTables } from '../models/rope';
import { buildStage, cutStages, rotationsIn, type Stage } from '../models/stageGraph';
import { STAGE } from '../models/stageNames';
import { builtBytes, workOf, type Limits } from './budget';
import { Routing } from './experts';
import { createRows, type Rows } from './rows';
import { withPart, type Feed, type Outputs, type Runtime } from './runtime';

export interface Engine {
  runtime: Runtime;
  limits: Limits;
  /** Told of each piece of work done, in multiplications by a weight. */
  onWork: (work: number) => void;
}

/** The tokens from `start` up to `end`, which run together: equally many of each of `texts` texts. */
export interface Piece {
  start: number;
  end: number;
  texts: number;
  mask(window: number): Feed;
  past: Record<string, Feed>;
  remember(outputs: Outputs): void;
}

/** Tokens to run, and what each may see. */
export interface TokenSource {
  tokens: Int32Array;
  positions: Int32Array;
  /** Whether LongRoPE takes its frequencies for long texts. */
  longText?: boolean;
  /** States to start from, in place of the embedding. */
  input?: Rows;
  pieces(stage: Stage): Iterable<Piece>;
}

/** Reads only the rows in use, so the embedding table is never loaded. */
function embed(decoder: Decoder, { tokens, positions }: TokenSource, { start, end }: Piece): Float32Array {
  const { hiddenSize, embedding, embeddingScale = 1, positionTable } = decoder;
  const hidden = new Float32Array((end - start) * hiddenSize);
  for (let token = start; token < end; token++) {
    const at = (token - start) * hiddenSize;
    const meaning = readFloats(sliceRows(embedding, tokens[token], 1));
    const place = positionTable && readFloats(sliceRows(positionTable, positions[token], 1));
    for (let index = 0; index < hiddenSize; index++)
      hidden[at + index] = meaning[index] * embeddingScale + (place ? place[index] : 0);
  }
  return hidden;
}

function positionFeeds(decoder: Decoder, stage: Stage, source: TokenSource, piece: Piece): Record<string, Feed> {
  const { start, end, texts } = piece;
  const grid = BigInt64Array.from([texts, (end - start) / texts, -1], BigInt);
  const feeds: Record<string, Feed> = { [STAGE.grid]: { data: grid, shape: [3] } };
  for (const { window } of attentionsOf(decoder.layers.slice(stage.first, stage.end)))
    feeds[STAGE.mask(window)] ??= piece.mask(window);
  for (const [rotary, { layer, headSize }] of rotationsIn(decoder, stage)) {
    const { cos, sin } = rotaryTables(
      rotary,
      headSize,
      source.positions.subarray(start, end),
      source.longText ?? false,
    );
    feeds[STAGE.cos(layer)] = { data: cos, shape: [end - start, 1, headSize] };
    feeds[STAGE.sin(layer)] = { data: sin, shape: [end - start, 1, headSize] };
  }
  return feeds;
}

/** Takes every piece through the stage, replacing its rows in `hidden`. */
async function runStage(
  engine: Engine,
  decoder: Decoder,
  stage: Stage,
  source: TokenSource,
  hidden: Rows,
): Promise<void> {
  const layers = decoder.layers.slice(stage.first, stage.end);
  const last = layers.at(-1)?.feedForward;
  const routing = last?.kind === 'mixture' ? new Routing(last, stage.end - 1, hidden, engine) : undefined;
  const part = { name: `layers ${stage.first}`, bytes: builtBytes(layers), build: () => buildStage(decoder, stage) };
  try {
    await withPart(engine.runtime, part, async (session) => {
      for (const piece of source.pieces(stage)) {
        const { start, end } = piece;
        const input = (stage.first === 0 ? source.input : hidden)?.read(start, end) ?? embed(decoder, source, piece);
        const outputs = await session.run({
          ...positionFeeds(decoder, stage, source, piece),
          ...piece.past,
          [STAGE.hidden]: { data: input, shape: [end - start, decoder.hiddenSize] },
        });
        hidden.write(start, outputs[STAGE.result] as Float32Array);
        piece.remember(outputs);
        routing?.route(start, outputs);
        engine.onWork((end - start) * workOf(layers));
      }
    });
    await routing?.runExperts();
  } finally {
    routing?.close();
  }
}

/** Every token's state after the last layer: [tokens, hidden]. The caller closes it. */
export async function runLayers(
  engine: Engine,
  decoder: Decoder,
  source: TokenSource,
  finalNorm = true,
): Promise<Rows> {
  const hidden = createRows(source.tokens.length, decoder.hiddenSize, engine.limits.statesInMemory);
  try {
    for (const stage of cutStages(decoder, engine.limits.stageLayers(decoder)))
      await runStage(engine, decoder, { ...stage, finalNorm: stage.finalNorm && finalNorm }, source, hidden);
    return hidden;
  } catch (error) {
    hidden.close();
    throw error;
  }
}
