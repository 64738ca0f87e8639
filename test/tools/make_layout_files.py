"""Writes test/fixtures/layouts/torch and quantized. Needs bitsandbytes and compressed-tensors.

Run layout_models.py first, for the bases.
"""

import json
import zipfile
from pathlib import Path
from types import SimpleNamespace

import torch
from compressed_tensors import ModelCompressor
from compressed_tensors.quantization import QuantizationConfig, apply_quantization_config
from huggingface_hub import save_torch_state_dict
from layout_models import add_case, load, shake, start, tidy
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM, BitsAndBytesConfig, CompressedTensorsConfig, FineGrainedFP8Config, TrainingArguments
from transformers.integrations.finegrained_fp8 import Fp8Quantize


def as_views(state: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """The same values as views of one storage: column by column, with gaps."""
    storage = torch.zeros(2 * sum(tensor.numel() for tensor in state.values()) + 3, dtype=torch.float16)
    views, offset = {}, 3
    for name, tensor in state.items():
        views[name] = storage[offset : offset + 2 * tensor.numel() : 2].view(tensor.shape[::-1]).t().copy_(tensor)
        offset += 2 * tensor.numel()
    return views


def rewrite_as_zip64(file: Path) -> None:
    """PyTorch uses the 64-bit fields only past 4 GB. Python's writer can be made to use them for every entry."""
    with zipfile.ZipFile(file) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    limit, zipfile.ZIP64_LIMIT = zipfile.ZIP64_LIMIT, 0
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in entries.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    zipfile.ZIP64_LIMIT = limit


def write_torch_files() -> None:
    start("torch")
    writers = {
        "single": ("qwen2", torch.bfloat16, torch.save),
        "legacy": ("gpt2", torch.float32, lambda state, file: torch.save(state, file, _use_new_zipfile_serialization=False)),
        "sharded": ("llama", torch.float16, lambda state, file: save_torch_state_dict(state, file.parent, max_shard_size="5KB", safe_serialization=False)),
        "views": ("llama", torch.float16, lambda state, file: torch.save(as_views(state), file, pickle_protocol=4)),
        "zip64": ("qwen2", torch.float64, lambda state, file: (torch.save(state, file), rewrite_as_zip64(file))),
    }
    for name, (base, dtype, write) in writers.items():
        folder = f"torch/{name}"
        model = shake(load(f"bases/{base}"), 0.02).to(dtype)
        model.config.save_pretrained(folder)
        write(model.state_dict(), Path(folder, "pytorch_model.bin"))
        expected = load(f"bases/{base}")
        for file in Path(folder).glob("*.bin"):
            expected.load_state_dict(torch.load(file, weights_only=False), strict=False)
        add_case(folder, expected, f"bases/{base}")
    torch.save(TrainingArguments("out", learning_rate=3e-6, use_cpu=True, seed=2**31 + 5), "torch/training_args.bin")


def write_fp8(folder: str, base: str, **settings) -> None:
    """transformers quantizes a whole model only on a GPU, so its quantizer is called weight by weight."""
    config = FineGrainedFP8Config(**settings)
    quantize = Fp8Quantize(SimpleNamespace(quantization_config=config))
    state = {}
    for name, weight in shake(load(base), 0.02).state_dict().items():
        state.update(quantize.convert({name: [weight]}) if name.endswith("proj.weight") else {name: weight.bfloat16()})
    Path(folder).mkdir()
    save_file(state, f"{folder}/model.safetensors", metadata={"format": "pt"})
    whole = json.loads(Path(base, "config.json").read_text()) | {"quantization_config": config.to_dict()}
    Path(folder, "config.json").write_text(json.dumps(whole, indent=2))
    add_case(folder, load(folder, quantization_config=FineGrainedFP8Config(dequantize=True, **settings)), base)


def write_compressed(folder: str, base: str, **weights) -> None:
    model = load(base)
    scheme = dict(targets=["Linear"], weights=dict(type="float", num_bits=8, **weights))
    apply_quantization_config(model, QuantizationConfig(config_groups={"group_0": scheme}, ignore=["lm_head"]))
    for name, scales in model.named_parameters():
        if name.endswith("weight_scale"):
            scales.data.uniform_(0.002, 0.004)
    compressor = ModelCompressor.from_pretrained_model(model, quantization_format="float-quantized")
    compressor.compress_model(model)
    model.save_pretrained(folder)
    compressor.update_config(folder)
    add_case(folder, load(folder, quantization_config=CompressedTensorsConfig(dequantize=True)), base)


def write_quantized() -> None:
    start("quantized")
    write_fp8("quantized/fp8", "bases/llama", weight_block_size=(2, 2))
    write_fp8("quantized/fp8-power-scales", "bases/llama", weight_block_size=(2, 2), scale_fmt="ue8m0")
    four_bit = {
        "nf4-double": (torch.bfloat16, dict(bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True, llm_int8_skip_modules=["lm_head", "model.layers.0.self_attn.k_proj"])),
        "fp4": (torch.float16, dict(bnb_4bit_quant_type="fp4")),
        "nf4-in-floats": (torch.float32, dict(bnb_4bit_quant_type="nf4", bnb_4bit_quant_storage=torch.bfloat16)),
    }
    for name, (dtype, settings) in four_bit.items():
        folder = f"quantized/{name}"
        config = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_compute_dtype=torch.float32, **settings)
        AutoModelForCausalLM.from_pretrained("bases/qwen3", dtype=dtype, quantization_config=config, device_map="cpu").save_pretrained(folder)
        add_case(folder, load(folder), "bases/qwen3")
    settings = LoraConfig(r=2, target_modules="all-linear")
    shake(get_peft_model(load("quantized/nf4-double"), settings), 0.05).save_pretrained("quantized/qlora")
    add_case("quantized/qlora", PeftModel.from_pretrained(load("quantized/nf4-double"), "quantized/qlora"), "quantized/nf4-double")
    write_compressed("quantized/fp8-by-row", "bases/llama", strategy="channel")
    write_compressed("quantized/fp8-short-blocks", "bases/llama", strategy="block", block_structure=[8, 8])
    tidy("quantized")


if __name__ == "__main__":
    write_torch_files()
    write_quantized()
