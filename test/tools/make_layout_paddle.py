"""Writes test/fixtures/layouts/paddle. Run layout_models.py first, for the bases.

Its argument is a second Python that has paddlepaddle, paddlenlp 3.0.0b4, aistudio_sdk 0.2.6 and pyarrow 17, since those
need an older NumPy. PaddleNLP converts each PyTorch model itself, and must then give PyTorch's logits.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

IDS = [list(range(3, 30))]
FUSED = dict(fuse_attention_qkv=True, fuse_attention_ffn=True)
LORA = dict(r=3, lora_alpha=5)
# name: base, Paddle's settings, stored type, how it is saved
CASES = {
    "pdparams": ("llama", {}, "float32", "whole"),
    "fused-shards": ("qwen2", FUSED, "bfloat16", "shards"),
    "unified": ("qwen2", {}, "bfloat16", "unified"),
    "unified-fused": ("llama", FUSED, "float16", "unified"),
    "lora": ("llama", {}, "float32", "lora"),
    "unified-lora": ("qwen2", {}, "float32", "unified lora"),
}


def save_with_paddle(sources: Path) -> None:
    import paddle
    from paddlenlp.peft import LoRAConfig, LoRAModel
    from paddlenlp.trainer import Trainer, TrainingArguments
    from paddlenlp.transformers import LlamaForCausalLM, Qwen2ForCausalLM

    for name, (base, settings, dtype, way) in CASES.items():
        kind, folder = {"llama": LlamaForCausalLM, "qwen2": Qwen2ForCausalLM}[base], f"paddle/{name}"
        config = kind.config_class.from_pretrained(sources / name, dtype="float32", **settings)
        model = kind.from_pretrained(str(sources / name), config=config, convert_from_torch=True)
        if "lora" in way:
            targets = [".*q_proj.*", ".*down_proj.*"]
            model = LoRAModel(model, LoRAConfig(**LORA, target_modules=targets, rslora=way == "lora", dtype=dtype, base_model_name_or_path=f"bases/{base}"))
            factors = np.load(sources / name / "factors.npz")
            for key, weight in model.model.state_dict().items():
                if ".lora_" in key:
                    weight.set_value(np.ascontiguousarray(factors[key.split(".", 1)[1]].T))
        model.eval()
        logits = model(paddle.to_tensor(IDS), return_dict=True).logits.numpy()
        np.testing.assert_allclose(logits, np.load(sources / name / "logits.npy"), atol=1e-4)
        if dtype != "float32":
            model.to(dtype=dtype)
        if "unified" in way:
            arguments = TrainingArguments(output_dir=str(sources / "out"), device="cpu", report_to=[])
            arguments.unified_checkpoint, arguments.unified_checkpoint_config = True, []
            Trainer(model=model, args=arguments).save_model(folder)
            Path(folder, "training_args.bin").unlink(missing_ok=True)
        elif way == "lora":
            model.save_pretrained(folder)
        else:
            model.save_pretrained(folder, max_shard_size="5KB" if way == "shards" else "1GB")


def main(paddle_python: str) -> None:
    import torch
    from layout_models import add_case, load, shake, start, tidy
    from peft import LoraConfig, get_peft_model

    script = Path(__file__).resolve()
    start("paddle")
    with tempfile.TemporaryDirectory() as sources:
        for name, (base, _, dtype, way) in CASES.items():
            source, model = Path(sources, name), load(f"bases/{base}")
            if "lora" not in way:
                for weight in shake(model, 0.02).parameters():
                    weight.data = weight.data.to(getattr(torch, dtype)).float()
            model.save_pretrained(source)
            # PaddleNLP reads configs as transformers 4 wrote them.
            config = json.loads((source / "config.json").read_text())
            config["rope_theta"] = config.pop("rope_parameters")["rope_theta"]
            (source / "config.json").write_text(json.dumps({key: value for key, value in config.items() if key != "layer_types"}))
            if "lora" in way:
                model = shake(get_peft_model(model, LoraConfig(**LORA, target_modules=["q_proj", "down_proj"], use_rslora=way == "lora")), 0.05)
                factors = {key: value for key, value in model.state_dict().items() if ".lora_" in key}
                np.savez(source / "factors.npz", **{key[key.index("layers.") : -len(".default.weight")]: value.numpy() for key, value in factors.items()})
            np.save(source / "logits.npy", model(torch.tensor(IDS)).logits.detach().numpy())
            add_case(f"paddle/{name}", model, f"bases/{base}")
        subprocess.run([paddle_python, script, "--in-paddle", sources], check=True)
    tidy("paddle")


if __name__ == "__main__":
    save_with_paddle(Path(sys.argv[2])) if sys.argv[1] == "--in-paddle" else main(sys.argv[1])
