"""Writes test/fixtures/sample-kl.json: PyTorch's mean per-token KL for each checkpoint and set of the sample run."""

import json
from pathlib import Path
from statistics import mean

import torch
from expected_kl import score, segments_of
from transformers import AutoModelForCausalLM, AutoTokenizer

ROOT = Path(__file__).parent.parent.parent
SAMPLE = ROOT / "media" / "sample"


def main() -> None:
    tokenizer = AutoTokenizer.from_pretrained(SAMPLE / "base")
    base = AutoModelForCausalLM.from_pretrained(SAMPLE / "base", dtype=torch.float32)
    expected: dict[str, dict[str, float]] = {}
    for folder in sorted(SAMPLE.glob("*/checkpoint-*")):
        model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        means = expected[folder.relative_to(SAMPLE).as_posix()] = {}
        for file in sorted(SAMPLE.glob("sets/*.jsonl")):
            samples = [score(model, base, segments_of(tokenizer, json.loads(line))) for line in file.read_text().splitlines()]
            means[file.stem] = mean(sample["kl"] / sample["tokens"] for sample in samples)
    (ROOT / "test" / "fixtures" / "sample-kl.json").write_text(json.dumps(expected, indent=2) + "\n")


if __name__ == "__main__":
    main()
