"""Rewards as an evaluation script computes them in float32 PyTorch. With `--make`, writes the benchmark's work."""

import json
import sys
import time
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, Qwen2Config, Qwen2ForSequenceClassification

PAIRS = 6
PADDING = 0


def make(folder: Path) -> None:
    """A random classifier of Qwen2.5-0.5B's shape, and pairs of token ids with and without a prompt."""
    from make_models import SMALL

    torch.manual_seed(0)
    Qwen2ForSequenceClassification(Qwen2Config(**SMALL, num_labels=1, pad_token_id=PADDING)).to(torch.bfloat16).save_pretrained(folder / "checkpoint-1")

    def text(length: float) -> list[int]:
        return torch.randint(PADDING + 1, SMALL["vocab_size"], (int(length),)).tolist()

    for name, share in {"prompt": 1 / 3, "no-prompt": 0}.items():
        rows = []
        for length in torch.linspace(64, 320, PAIRS).tolist():
            prompt, rest = text(length * share), length * (1 - share)
            rows.append(json.dumps({"chosen_ids": prompt + text(rest * 1.2), "rejected_ids": prompt + text(rest * 0.8)}))
        (folder / f"{name}.jsonl").write_text("\n".join(rows) + "\n")


@torch.inference_mode()
def score(checkpoint: str, pairs: str, device: str) -> list[float]:
    """A CPU is fastest on one text at a time, with no padding. A GPU gets batches of like length."""
    model = AutoModelForSequenceClassification.from_pretrained(checkpoint, dtype=torch.float32).to(device)
    texts = [torch.tensor(ids) for row in map(json.loads, Path(pairs).read_text().splitlines()) for ids in row.values()]
    rewards = torch.empty(len(texts))
    for batch in torch.tensor([len(text) for text in texts]).argsort().split(1 if device == "cpu" else 8):
        ids = torch.nn.utils.rnn.pad_sequence([texts[at] for at in batch], batch_first=True, padding_value=PADDING).to(device)
        rewards[batch] = model(ids, attention_mask=ids != PADDING, use_cache=False).logits[:, 0].cpu()
    return rewards.tolist()


if __name__ == "__main__":
    if sys.argv[1] == "--make":
        make(Path(sys.argv[2]))
    else:
        started = time.perf_counter()
        print(json.dumps({"rewards": score(*sys.argv[1:4]), "seconds": time.perf_counter() - started}))
