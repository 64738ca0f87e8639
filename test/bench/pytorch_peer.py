"""KL as a research script computes it: float32, both models loaded, one sample at a time."""

import json
import sys
import time
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM


@torch.inference_mode()
def score(checkpoint: Path, reference: Path, samples: Path, device: str, sums: torch.dtype) -> list[float]:
    models = [AutoModelForCausalLM.from_pretrained(path, dtype=torch.float32).to(device) for path in (checkpoint, reference)]
    totals = []
    for row in map(json.loads, samples.read_text().splitlines()):
        ids = torch.tensor([row["prompt_ids"] + row["completion_ids"]], device=device)
        scored = slice(len(row["prompt_ids"]) - 1, -1)
        log_p, log_q = (model(ids, use_cache=False).logits[0, scored].to(sums).log_softmax(-1) for model in models)
        totals.append((log_p.exp() * (log_p - log_q)).sum(-1).sum().item())
    return totals


if __name__ == "__main__":
    started = time.perf_counter()
    kl = score(*map(Path, sys.argv[1:4]), sys.argv[4], torch.float32)
    print(json.dumps({"kl": kl, "seconds": time.perf_counter() - started}))
