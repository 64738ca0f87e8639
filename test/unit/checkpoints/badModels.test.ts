import fc from 'fast-check';
import { cpSync, readdirSync, readFileSync, renameSync, rmSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { InputError } from '../../../src/base/errors';
import { readSafetensors } from '../../../src/checkpoints/formats/safetensors';
import { readFloats } from '../../../src/checkpoints/tensors/tensor';
import { halfToFloat } from '../../../src/files/numpy';
import { copyModels, editJson, jobOf, score, scratchFolder, write } from '../../support/helpers';
import { editWeights, encodeSafetensors, floats } from '../../support/safetensors';

const config = (change) => (folder) => editJson(join(folder, 'config.json'), change);
const weights = (edit) => (folder) => editWeights(folder, edit);
const tokenizer = (edit) => (folder) =>
  editJson(join(folder, 'tokenizer.json'), (definition) => (edit(definition), definition));
const adapter = (change) => (folder) => editJson(join(folder, 'adapter_config.json'), change);
const shardOf = (folder) =>
  join(
    folder,
    readdirSync(folder).find((name) => name.includes('00002-of')),
  );
const UP = 'model.layers.1.mlp.up_proj.weight';

test.each([
  [
    'an unknown architecture',
    'qwen2',
    config({ model_type: 'mamba' }),
    /"mamba" is not supported.*gpt2, llama, qwen2, qwen3/,
  ],
  ['a model type that every object has', 'qwen2', config({ model_type: 'constructor' }), /not supported/],
  [
    'a reward model',
    'qwen2',
    config({ architectures: ['Qwen2ForSequenceClassification'] }),
    /is a reward model or critic/,
  ],
  ['another task', 'qwen2', config({ architectures: ['Qwen2ForQuestionAnswering'] }), /does not predict next tokens/],
  ['its own code', 'qwen2', config({ auto_map: { AutoModelForCausalLM: 'mine.Model' } }), /never runs code/],
  ['quantization', 'qwen2', config({ quantization_config: { quant_method: 'gptq' } }), /quantized with GPTQ/],
  ['dynamic rope', 'qwen2', config({ rope_scaling: { type: 'dynamic', factor: 2 } }), /rope_scaling.type = "dynamic"/],
  [
    'an unknown rope setting',
    'yarn',
    config((all) => ({ ...all, rope_parameters: { ...all.rope_parameters, twist: 2 } })),
    /twist/,
  ],
  ['partial rotation', 'llama', config({ partial_rotary_factor: 0.5 }), /partial_rotary_factor = 0.5/],
  ['soft-capping', 'llama', config({ final_logit_softcapping: 30 }), /final_logit_softcapping/],
  ['a window in a family that has none', 'llama', config({ sliding_window: 4 }), /sliding_window/],
  ['an unknown activation', 'llama', config({ hidden_act: 'mish' }), /hidden_act = "mish"/],
  ['attention in both directions', 'llama', config({ is_causal: false }), /is_causal/],
  ['cross-attention', 'gpt2', config({ add_cross_attention: true }), /add_cross_attention/],
  ['a size that is no number', 'llama', config({ hidden_size: 'big' }), /hidden_size is "big"/],
  ['a billion layers', 'llama', config({ num_hidden_layers: 1e9 }), /layers\.2\..* is missing/],
  ['a missing weight', 'qwen2', weights((all) => delete all[UP]), /up_proj.weight is missing/],
  ['a missing untied head', 'llama', weights((all) => delete all['lm_head.weight']), /lm_head.weight is missing/],
  [
    'an unused weight',
    'qwen2',
    weights((all) => (all['v_head.weight'] = floats([1], [0]))),
    /v_head.weight is not used/,
  ],
  ['more layers than the config has', 'qwen2', config({ num_hidden_layers: 2 }), /layers\.2.*more\) is not used/],
  [
    'a weight of the wrong shape',
    'qwen2',
    weights((all) => all[UP].shape.reverse()),
    /shape \[32, 40\].*implies \[40, 32\]/,
  ],
  ['an integer weight', 'qwen2', weights((all) => (all[UP].dtype = 'I16')), /stored as I16/],
  ['a tied head with values of its own', 'llama', config({ tie_word_embeddings: true }), /has different values/],
  ['NaN in a layer', 'llama', weights((all) => all[UP].bytes.writeFloatLE(NaN)), /NaN or infinite/],
  [
    'NaN in the head',
    'llama',
    weights((all) => all['lm_head.weight'].bytes.writeFloatLE(NaN, 1280)),
    /NaN or infinite/,
  ],
  [
    'half-written weights',
    'qwen2',
    (folder) => truncateSync(join(folder, 'model.safetensors'), 30_000),
    /incomplete: it has 30000 of \d+ bytes.*wait/,
  ],
  ['no weights yet', 'qwen2', (folder) => rmSync(join(folder, 'model.safetensors')), /incomplete/],
  ['no config yet', 'qwen2', (folder) => rmSync(join(folder, 'config.json')), /config.json: this file is missing/],
  [
    'a half-written config',
    'qwen2',
    (folder) => truncateSync(join(folder, 'config.json'), 50),
    /config.json: this file is not valid JSON/,
  ],
  ['a missing shard', 'llama3-rope', (folder) => rmSync(shardOf(folder)), /00002-of.*shard is missing/],
  [
    'a shard outside the folder',
    'llama3-rope',
    (folder) => write(join(folder, 'model.safetensors.index.json'), { weight_map: { a: '../x' } }),
    /not a file in this folder/,
  ],
  [
    'a Git LFS pointer',
    'qwen2',
    (folder) => write(join(folder, 'model.safetensors'), 'version https://git-lfs.github.com/spec/v1\n'),
    /git lfs pull/,
  ],
  [
    'safetensors under the name of a torch file',
    'qwen2',
    (folder) => renameSync(join(folder, 'model.safetensors'), join(folder, 'pytorch_model.bin')),
    /this file was not written by torch\.save/,
  ],
  [
    'two swapped tokens',
    'qwen2',
    tokenizer(({ model: { vocab } }) => ([vocab.Q, vocab.Z] = [vocab.Z, vocab.Q])),
    /tokenizer does not match.*token \d+ is "Q" in this tokenizer but "Z" in the other/,
  ],
  [
    'other merges',
    'qwen2',
    tokenizer(({ model }) => (model.merges = [])),
    /tokenizer does not match.*split line 1 of samples/,
  ],
  ['DoRA without magnitudes', 'llama-lora', adapter({ use_dora: true }), /use_dora.*Merge it/],
  ['a PiSSA adapter', 'llama-lora', adapter({ init_lora_weights: 'pissa' }), /init_lora_weights/],
  ['an adapter of another rank', 'llama-lora', adapter({ r: 8 }), /do not match the base/],
  [
    'an adapter without its base',
    'llama-lora',
    adapter({ base_model_name_or_path: '/nowhere/base' }),
    /base model \/nowhere\/base is not on this machine/,
  ],
])('refuses %s, naming the place', async (_, family, spoil, message) => {
  const base = family.replace('-lora', '');
  const at = copyModels(family, base);
  spoil(at(`${family}/checkpoint-1`));
  const error = await score(jobOf(at(`${family}/checkpoint-1`), at(`${base}/base`), at('samples.jsonl'))).catch(
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toMatch(message);
  expect(error.message).toContain(at(`${family}/checkpoint-1`));
});

test('refuses a reference with a vocabulary of another size', async () => {
  const at = copyModels('qwen2');
  config({ vocab_size: 300 })(at('qwen2/base'));
  editWeights(at('qwen2/base'), ({ 'model.embed_tokens.weight': table }) =>
    Object.assign(table, { shape: [300, 32], bytes: table.bytes.subarray(0, 300 * 64) }),
  );
  await expect(score(jobOf(at('qwen2/checkpoint-1'), at('qwen2/base'), at('samples.jsonl')))).rejects.toThrow(
    /vocabulary has 310 tokens.*has 300/,
  );
});

describe('tokenizers that differ harmlessly', () => {
  const run = (at) => score(jobOf(at('qwen2/checkpoint-1'), at('qwen2/base'), at('samples.jsonl')));

  test.each([
    [
      'a reference that prepares text in another way',
      'base',
      tokenizer((all) => (all.normalizer = { type: 'Lowercase' })),
      /same vocabulary but would split/,
    ],
    [
      'a checkpoint saved without its tokenizer',
      'checkpoint-1',
      (folder) => rmSync(join(folder, 'tokenizer.json')),
      /has no tokenizer.json/,
    ],
    [
      'a reference without a chat template',
      'base',
      (folder) => rmSync(join(folder, 'chat_template.jinja')),
      /chat template differs from the checkpoint's/,
    ],
  ])('%s gives the same numbers and a warning', async (_, model, change, warning) => {
    const at = copyModels('qwen2');
    const before = await run(at);
    change(at(`qwen2/${model}`));
    const after = await run(at);
    expect(after.samples).toEqual(before.samples);
    expect(after.warnings).toEqual([expect.stringMatching(warning)]);
  });

  test('a checkpoint without a tokenizer.json keeps the chat template in its tokenizer_config.json', async () => {
    const at = copyModels('qwen2');
    const before = await run(at);
    const own = (name) => at(`qwen2/checkpoint-1/${name}`);
    editJson(own('tokenizer_config.json'), { chat_template: readFileSync(own('chat_template.jinja'), 'utf8') });
    for (const name of ['tokenizer.json', 'chat_template.jinja']) rmSync(own(name));
    write(at('qwen2/base/chat_template.jinja'), '{% for m in messages %}{{ m.content }}<|im_end|>{% endfor %}');
    expect((await run(at)).samples).toEqual(before.samples);
  });

  test('but checkpoints with different chat templates cannot share a job', async () => {
    const at = copyModels('qwen2');
    cpSync(at('qwen2/checkpoint-1'), at('qwen2/checkpoint-2'), { recursive: true });
    write(at('qwen2/checkpoint-2/chat_template.jinja'), '{% for m in messages %}{{ m.content }}<|im_end|>{% endfor %}');
    const job = jobOf([at('qwen2/checkpoint-1'), at('qwen2/checkpoint-2')], at('qwen2/base'), at('samples.jsonl'));
    await expect(score(job)).rejects.toThrow(/checkpoint-2: its chat template renders line 7/);
  });
});

describe('the safetensors reader', () => {
  const file = join(scratchFolder(), 'model.safetensors');
  const tensorLists = fc.array(fc.array(fc.float(), { maxLength: 6 }), { minLength: 1, maxLength: 4 });
  const encode = (lists) =>
    encodeSafetensors(Object.fromEntries(lists.map((values, index) => [`t${index}`, floats([values.length], values)])));

  test('returns what was written, and refuses the file cut anywhere', () => {
    const property = fc.property(tensorLists, fc.nat(), (lists, cut) => {
      const bytes = encode(lists);
      expect([...readSafetensors(write(file, bytes)).values()].map((tensor) => [...readFloats(tensor)])).toEqual(lists);
      expect(() => readSafetensors(write(file, bytes.subarray(0, cut % bytes.length)))).toThrow(/incomplete/);
    });
    fc.assert(property);
  });

  test('meets a damaged byte with a clear error or with tensors inside the file', () => {
    const property = fc.property(tensorLists, fc.nat(), fc.nat(255), (lists, place, byte) => {
      const bytes = encode(lists);
      bytes[place % bytes.length] = byte;
      let tensors;
      try {
        tensors = readSafetensors(write(file, bytes));
      } catch (error) {
        return error instanceof InputError;
      }
      return [...tensors.values()].every(
        (tensor) => tensor.kind === 'other' || tensor.offset + 4 * tensor.shape[0] <= bytes.length,
      );
    });
    fc.assert(property, { numRuns: 500 });
  });

  test('widens float16 at its edges', () => {
    expect([0x3c00, 0xc000, 0x7bff, 0x0001, 0x03ff, 0x8000, 0xfc00, 0x7e00].map(halfToFloat)).toEqual([
      1,
      -2,
      65504,
      2 ** -24,
      1023 * 2 ** -24,
      -0,
      -Infinity,
      NaN,
    ]);
  });
});
