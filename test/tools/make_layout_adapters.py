"""Writes test/fixtures/layouts/adapters with PEFT. Run layout_models.py first, for the bases.

Its argument is a folder with peft 0.18.1 in it (pip install --no-deps --target), whose expert factors lie the other
way round.
"""

import os
import subprocess
import sys
from pathlib import Path

import torch
from layout_models import add_case, load, shake, start, tidy
from peft import LoraConfig, PeftModel, get_peft_model

LAYERS = ["q_proj", "v_proj", "down_proj"]
EXPERTS = ["mlp.experts.gate_up_proj", "mlp.experts.down_proj"]
PATTERNS = dict(rank_pattern={"layers.1.self_attn.q_proj": 2, "down_proj": 6}, alpha_pattern={r"layers\.0\..*_proj": 3, "^model.layers.1.self_attn.v_proj": 11})

# name: base, settings
ADAPTERS = {
    "patterns": ("llama", dict(target_modules=LAYERS, use_rslora=True, **PATTERNS)),
    "dora": ("qwen2", dict(target_modules=LAYERS, use_dora=True)),
    "dora-embedding-and-head": ("llama", dict(target_modules=["embed_tokens", "lm_head"], use_dora=True)),
    "dora-conv1d": ("gpt2", dict(target_modules=["c_attn", "c_proj"], use_dora=True, fan_in_fan_out=True)),
    "gpt2-embeddings": ("gpt2", dict(target_modules=["wte", "wpe", "lm_head", "c_fc"])),
    "tied-embedding": ("qwen2", dict(target_modules=["embed_tokens", "q_proj"])),
    "tied-head": ("qwen2", dict(target_modules=["lm_head"])),
    "kept-tied": ("qwen2", dict(target_modules=["embed_tokens"], ensure_weight_tying=True)),
    "saved-modules": ("llama", dict(target_modules=LAYERS, modules_to_save=["lm_head", "input_layernorm", "layers.1.mlp"], exclude_modules=["layers.1.mlp.down_proj"])),
    "saved-tied-embedding": ("qwen2", dict(target_modules=LAYERS, modules_to_save=["embed_tokens"])),
    "saved-tied-head": ("qwen2", dict(target_modules=LAYERS, modules_to_save=["lm_head"])),
    "saved-and-kept-tied": ("qwen2", dict(target_modules=LAYERS, modules_to_save=["embed_tokens"], ensure_weight_tying=True)),
    "all-biases": ("qwen2", dict(target_modules=LAYERS, bias="all")),
    "factor-biases": ("qwen2", dict(target_modules=["q_proj", "v_proj"], bias="lora_only", lora_bias=True)),
    "tokens": ("llama", dict(target_modules=LAYERS, trainable_token_indices={"embed_tokens": [40, 7, 66], "lm_head": [0, 9]})),
    "tied-tokens": ("qwen2", dict(target_modules=LAYERS, trainable_token_indices=[40, 7, 8])),
    "tied-tokens-apart": ("qwen2", dict(target_modules=LAYERS, trainable_token_indices={"embed_tokens": [40, 7], "lm_head": [9]})),
    "mica": ("llama", dict(target_modules=LAYERS, init_lora_weights="mica")),
    "pickled": ("llama", dict(target_modules=LAYERS)),
    "experts": ("qwen3_moe", dict(target_modules=["q_proj"], target_parameters=EXPERTS, rank_pattern={"experts.down_proj": 2})),
    "experts-and-router": ("mixtral", dict(target_modules=[], target_parameters=[*EXPERTS, "mlp.gate.weight"])),
    "multimodal": ("gemma3", dict(target_modules=[*LAYERS, "embed_tokens", "patch_embedding"])),
}
OLD_ADAPTERS = {"experts-of-peft-0.18": ("qwen3_moe", dict(target_modules=["q_proj"], target_parameters=EXPERTS))}


def write(adapters: dict) -> None:
    for name, (base, settings) in adapters.items():
        folder, reference = f"adapters/{name}", f"bases/{base}"
        trained = shake(get_peft_model(load(reference), LoraConfig(r=5, lora_alpha=7, **settings)), 0.06).eval()
        trained.save_pretrained(folder, safe_serialization=name != "pickled")
        loaded = PeftModel.from_pretrained(load(reference), folder).eval()
        ids = torch.arange(7, 30)[None]
        torch.testing.assert_close(loaded(ids).logits, trained(ids).logits)
        add_case(folder, loaded, reference)
    tidy("adapters")


if __name__ == "__main__":
    script, argument = Path(__file__).resolve(), sys.argv[1]
    if argument == "--old":
        start()
        write(OLD_ADAPTERS)
    else:
        old_peft = str(Path(argument).resolve())
        start("adapters")
        write(ADAPTERS)
        subprocess.run([sys.executable, script, "--old"], env={**os.environ, "PYTHONPATH": old_peft}, check=True)
