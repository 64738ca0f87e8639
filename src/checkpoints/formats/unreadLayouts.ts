import { basename, join } from 'node:path';
import { inputError, type InputError } from '../../base/errors';
import { isFolder, namesIn } from '../../files/read';
import { damaged } from '../damage';
import { CONFIG_FILE } from '../fileNames';
import { stepInName, weightFoldersOf } from '../layout';
import { CONVERT_MEGATRON } from '../megatron/families';

interface UnreadLayout {
  name: string;
  /** Matches the name of one of its files or folders. */
  sign: RegExp;
  nextStep: string;
}

const UNREAD_LAYOUTS: UnreadLayout[] = [
  {
    name: "Megatron's older mp_rank",
    sign: /^(mp_rank_\d\d(_\d{3})*|model_optim_rng\.pt)$/,
    nextStep: `Save it again with --ckpt-format torch_dist, or convert it with Megatron-LM's tools/checkpoint/convert.py`,
  },
  { name: "Megatron's zarr", sign: /^embedding\.word_embeddings\.weight$/, nextStep: CONVERT_MEGATRON },
  {
    name: 'GGUF',
    sign: /\.gguf$/,
    nextStep:
      'Score the model that it was converted from, or convert it in Python: AutoModelForCausalLM.from_pretrained(FOLDER, gguf_file=NAME).save_pretrained(OUT)',
  },
  {
    name: "Paddle's tensor- or pipeline-parallel",
    sign: /\.(tp|pp)\d\d\w*\.pdparams$/,
    nextStep: "Merge it with PaddleNLP's merge_tp_and_pp_params.py, or train with unified_checkpoint",
  },
];

const WEIGHTS_TO_COME =
  /config\.json$|\.(safetensors|pdparams)$|^pytorch_model.*\.bin$|^(actor|huggingface|dist_ckpt|common\.pt|\.hf_metadata|\.metadata)$/;

/** Explains why nothing at this path can be scored. */
export function noWeights(path: string): InputError {
  const inner = isFolder(path) ? weightFoldersOf(path) : [];
  const allNames = [basename(path), ...inner.flatMap(namesIn)];
  const unread = UNREAD_LAYOUTS.find(({ sign }) => allNames.some((name) => sign.test(name)));
  if (unread)
    return inputError(
      path,
      `its weights are in ${unread.name} format, which RunLens does not support`,
      unread.nextStep,
    );
  if (!isFolder(path)) return inputError(path, 'there is no such folder', 'Specify a checkpoint folder');
  const names = namesIn(path);
  if (names.some((name) => stepInName(name) !== null || name === '_actor'))
    return inputError(path, 'this is a run, not a checkpoint', 'Pick one or more of the checkpoint folders in it');
  if (allNames.concat(namesIn(join(path, 'onnx'))).some((name) => name.endsWith('.onnx')))
    return inputError(
      path,
      'this folder contains several ONNX files',
      'Specify the file that takes input ids and outputs logits',
    );
  return names.some((name) => WEIGHTS_TO_COME.test(name)) || stepInName(path) !== null
    ? damaged(path, 'this checkpoint is incomplete: its weights or its shard index are missing')
    : inputError(path, 'there is no model here', `Pick a folder with ${CONFIG_FILE} and weights`);
}
