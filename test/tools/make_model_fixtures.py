"""Writes test/fixtures/models: tiny models in which every weight is random, and PyTorch's values for them."""

import copy
import json
import shutil
from pathlib import Path

import torch
from expected_kl import score, segments_of
from make_tokenizer_fixtures import chat_tokenizer
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedModel

FOLDER = Path(__file__).parent.parent / "fixtures" / "models"
COUNTING = "one two three four five six seven eight nine ten, " * 5
ROWS = [
    {"prompt": "What is 2 + 3?\n", "response": "The answer is 5."},
    {"prompt": "What is 2 + 3?\n", "response": "The answer is six, I think."},
    {"prompt": "It is on the ", "response": "table."},
    {"prompt": "Count.\n", "response": COUNTING},
    {"text": "Grüße, 世界! 🌍"},
    {"prompt_ids": [5, 6, 7], "completion_ids": [8, 9, 300]},
    {"messages": [{"role": role, "content": text} for role, text in zip(["user", "assistant"] * 2, ["Hi", "Hello.", "And?", "No more."])]},
]

SMALL = dict(hidden_size=32, intermediate_size=40, num_hidden_layers=2, num_attention_heads=4, num_key_value_heads=2, max_position_embeddings=512)
GPT2 = dict(n_embd=24, n_head=3, n_layer=3, n_positions=256)
LLAMA3_ROPE = dict(rope_type="llama3", factor=8.0, low_freq_factor=1.0, high_freq_factor=4.0, original_max_position_embeddings=64)
YARN = dict(rope_type="yarn", rope_theta=1000.0, factor=4.0, original_max_position_embeddings=128)
YARN_TUNED = dict(YARN, beta_fast=8.0, beta_slow=2.0, mscale=1.2, mscale_all_dim=0.7, truncate=False)

# name: model type, stored type, config
MODELS = {
    "llama": ("llama", torch.float32, dict(SMALL, attention_bias=True, mlp_bias=True, hidden_act="gelu")),
    "llama3-rope": ("llama", torch.bfloat16, dict(SMALL, head_dim=16, rope_parameters=dict(LLAMA3_ROPE, rope_theta=5000.0))),
    "yarn": ("llama", torch.float16, dict(SMALL, head_dim=16, rope_parameters=YARN)),
    "yarn-tuned": ("qwen3", torch.bfloat16, dict(SMALL, head_dim=16, rope_parameters=YARN_TUNED, attention_bias=True)),
    "linear-rope": ("llama", torch.bfloat16, dict(SMALL, hidden_act="relu", rope_parameters=dict(rope_type="linear", factor=3.0))),
    "qwen2": ("qwen2", torch.bfloat16, dict(SMALL, num_hidden_layers=3, tie_word_embeddings=True)),
    "qwen2-window": ("qwen2", torch.bfloat16, dict(SMALL, use_sliding_window=True, sliding_window=12, max_window_layers=1)),
    "qwen3": ("qwen3", torch.bfloat16, dict(SMALL, head_dim=12, num_key_value_heads=1)),
    "gpt2": ("gpt2", torch.float32, dict(GPT2, scale_attn_by_inverse_layer_idx=True)),
}
# name: base, adapter settings
ADAPTERS = {
    "llama-lora": ("llama", dict(target_modules=["q_proj", "v_proj", "down_proj"], use_rslora=True)),
    "gpt2-lora": ("gpt2", dict(target_modules=["c_attn", "c_proj"], fan_in_fan_out=True)),
}


@torch.no_grad()
def shake(model: torch.nn.Module, spread: float) -> None:
    for weight in model.parameters():
        if weight.requires_grad:
            weight += spread * torch.randn_like(weight)


def load(folder: Path) -> PreTrainedModel:
    return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager").eval()


def respell_as_version_4(folder: Path) -> None:
    config = json.loads((folder / "config.json").read_text())
    rope = config.pop("rope_parameters")
    config.update(rope_theta=rope.pop("rope_theta"), rope_scaling=rope, torch_dtype=config.pop("dtype"))
    (folder / "config.json").write_text(json.dumps(config, indent=2))


def main() -> None:
    torch.manual_seed(0)
    shutil.rmtree(FOLDER, ignore_errors=True)
    tokenizer = chat_tokenizer()
    special = dict(vocab_size=len(tokenizer), bos_token_id=tokenizer.bos_token_id, eos_token_id=tokenizer.eos_token_id)
    tokenizer.save_pretrained(FOLDER / "tokenizer")
    (FOLDER / "samples.jsonl").write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS))

    for name, (model_type, dtype, config) in MODELS.items():
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **copy.deepcopy(config), **special))
        for part, spread in (("base", 0.2), ("checkpoint-1", 0.02)):
            shake(model, spread)
            older = name == "llama3-rope"
            copy.deepcopy(model).to(dtype).save_pretrained(FOLDER / name / part, max_shard_size="30KB" if older else "1GB")
            if older:
                respell_as_version_4(FOLDER / name / part)

    cases = []

    def add_case(name: str, checkpoint: str, model: torch.nn.Module, reference: str, temperature: float = 1.0) -> None:
        samples = [score(model, load(FOLDER / reference), segments_of(tokenizer, row), temperature) for row in ROWS]
        cases.append(dict(name=name, checkpoint=checkpoint, reference=reference, temperature=temperature, samples=samples))

    for name in MODELS:
        add_case(name, f"{name}/checkpoint-1", load(FOLDER / name / "checkpoint-1"), f"{name}/base")
    add_case("another family and depth, at temperature 0.7", "qwen3/base", load(FOLDER / "qwen3/base"), "gpt2/base", 0.7)
    for name, (base, settings) in ADAPTERS.items():
        adapted = get_peft_model(load(FOLDER / base / "base"), LoraConfig(r=4, lora_alpha=6, **settings))
        adapted.peft_config["default"].base_model_name_or_path = f"{base}/base"
        shake(adapted, 0.05)
        folder = FOLDER / name / "checkpoint-1"
        adapted.save_pretrained(folder, save_embedding_layers=False)
        (folder / "README.md").unlink()
        add_case(name, f"{name}/checkpoint-1", PeftModel.from_pretrained(load(FOLDER / base / "base"), folder).eval(), f"{base}/base")
    (FOLDER / "expected.json").write_text(json.dumps(cases))


if __name__ == "__main__":
    main()
