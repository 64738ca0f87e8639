"""Writes the benchmark's work: two nearby random models of Qwen2.5-0.5B's shape, 16 samples of token ids,
and their KL from float32 PyTorch with the sums in float64, against which errors are measured."""

import json
import sys
from pathlib import Path

import torch
from pytorch_peer import score
from transformers import Qwen2Config, Qwen2ForCausalLM

SHAPE = dict(
    vocab_size=151936,
    hidden_size=896,
    intermediate_size=4864,
    num_hidden_layers=24,
    num_attention_heads=14,
    num_key_value_heads=2,
    tie_word_embeddings=True,
    rope_parameters={"rope_type": "default", "rope_theta": 1e6},
)


def main(folder: Path) -> None:
    torch.manual_seed(0)
    model = Qwen2ForCausalLM(Qwen2Config(**SHAPE)).to(torch.bfloat16)
    model.save_pretrained(folder / "base")
    with torch.no_grad():
        for weight in model.parameters():
            weight += 2e-4 * torch.randn_like(weight)
    model.save_pretrained(folder / "checkpoint-1")

    # No two samples share a prompt, so sharing prompts gains RunLens nothing here.
    rows = []
    for length in torch.linspace(64, 512, 16).int().tolist():
        ids = torch.randint(SHAPE["vocab_size"], (length,)).tolist()
        rows.append(json.dumps({"prompt_ids": ids[: length // 3], "completion_ids": ids[length // 3 :]}))
    (folder / "samples.jsonl").write_text("\n".join(rows) + "\n")
    exact = score(folder / "checkpoint-1", folder / "base", folder / "samples.jsonl", "cpu", torch.float64)
    (folder / "expected.json").write_text(json.dumps(exact))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
