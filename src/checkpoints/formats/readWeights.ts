import { damaged, stampsOf } from '../damage';
import { INDEX_SUFFIX } from '../fileNames';
import type { Layout } from '../layout';
import { readMegatronShards } from '../megatron/open';
import { readPdparams } from '../paddle/pdparams';
import type { SavedWeights, TensorMap } from '../tensors/tensor';
import { readDistributedModel } from '../torch/distributed';
import { fsdpFilesIn, readFsdpShards } from '../torch/fsdp';
import { readStateDict } from '../torch/stateDict';
import { readZeroCheckpoint, zeroFilesIn } from '../torch/zero';
import { onnxFilesOf } from './onnxExport';
import { readSafetensors } from './safetensors';
import { readSafetensorsShards } from './safetensorsShards';
import { readShards, shardFiles } from './shardIndex';

/** What DistributedDataParallel, FSDP, torch.compile and activation checkpointing add to a weight's name. */
const WRAPPERS = /^((module|_orig_mod)\.)+|(?<=^|\.)(_orig_mod|_(fsdp|checkpoint)_wrapped_module)\./g;

function readFile(file: string): TensorMap {
  if (file.endsWith('.safetensors')) return readSafetensors(file);
  return file.endsWith('.pdparams') ? readPdparams(file) : readStateDict(file);
}

function readRanks({ kind, folder }: Layout): SavedWeights {
  if (kind === 'dcp') return readDistributedModel(folder);
  if (kind === 'megatron') return readMegatronShards(folder);
  if (kind === 'safetensors-shards') return readSafetensorsShards(folder);
  const files = (kind === 'fsdp' ? fsdpFilesIn : zeroFilesIn)(folder);
  return { files, tensors: (kind === 'fsdp' ? readFsdpShards : readZeroCheckpoint)(files) };
}

function readAsSaved(layout: Layout): SavedWeights {
  if (!('file' in layout)) return readRanks(layout);
  const { kind, file } = layout;
  if (kind === 'onnx') return { files: onnxFilesOf(file), tensors: new Map() };
  if (!file.endsWith(INDEX_SUFFIX)) return { files: [file], tensors: readFile(file) };
  return { tensors: readShards(file, readFile), files: shardFiles(file) };
}

/** Opens the layout's tensors without reading their values, and stamps each file that they lie in. */
export function readWeights(layout: Layout): { tensors: TensorMap; stamps: Map<string, string> } {
  const { files, tensors: saved } = readAsSaved(layout);
  const tensors: TensorMap = new Map();
  for (const [wrapped, tensor] of saved) {
    const name = wrapped.replace(WRAPPERS, '');
    if (tensors.has(name)) throw damaged(layout.folder, `the checkpoint contains the tensor ${name} twice`);
    tensors.set(name, tensor);
  }
  return { tensors, stamps: stampsOf(files) };
}
