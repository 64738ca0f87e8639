import { InferenceSession, Tensor } from 'onnxruntime-node';
import type { BuiltModel } from '../models/graph';
import type { DeviceName } from '../protocol/results';
import { usableCores } from './machine';

export interface Feed {
  data: Float32Array | Int32Array;
  shape: number[];
}

export type Outputs = Record<string, Float32Array | Float64Array>;

export interface Session {
  /** Feeds that the graph has no input for are ignored. */
  run(feeds: Record<string, Feed>): Promise<Outputs>;
}

export interface Runtime {
  device: DeviceName;
  /** Where to write a trace of each session, which tells on which device each node ran. */
  traceFolder?: string;
}

function sessionOptions({ device, traceFolder }: Runtime, model: BuiltModel): InferenceSession.SessionOptions {
  return {
    executionProviders: [device],
    intraOpNumThreads: usableCores(),
    // Folds constants but fuses nothing, so the arithmetic is the same wherever a stage ends.
    graphOptimizationLevel: 'basic',
    // Chunks differ in shape, and DirectML needs it off.
    enableMemPattern: false,
    logSeverityLevel: 3,
    ...(traceFolder ? { enableProfiling: true, profileFilePrefix: `${traceFolder}/${process.hrtime.bigint()}` } : {}),
    extra: {
      session: model.weightsFolder ? { model_external_initializers_file_folder_path: model.weightsFolder } : {},
    },
  };
}

/** Lends a session to `work`, then gives its memory back. */
export async function withSession(
  runtime: Runtime,
  model: BuiltModel,
  work: (session: Session) => Promise<void>,
): Promise<void> {
  const session = await InferenceSession.create(model.bytes, sessionOptions(runtime, model));
  const run = async (feeds: Record<string, Feed>): Promise<Outputs> => {
    const inputs = session.inputNames.map((name) => [name, new Tensor(feeds[name].data, feeds[name].shape)] as const);
    const outputs = await session.run(Object.fromEntries(inputs));
    return Object.fromEntries(Object.entries(outputs).map(([name, tensor]) => [name, tensor.data as Outputs[string]]));
  };
  try {
    await work({ run });
  } finally {
    if (runtime.traceFolder) session.endProfiling();
    await session.release();
  }
}
