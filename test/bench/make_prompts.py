"""Writes the sampling benchmark's requests: chat prompts for a real model, and random ones for the 0.5B shape."""

import json
import random
import sys
from pathlib import Path

from huggingface_hub import snapshot_download
from transformers import AutoTokenizer

TOPICS = "tides, bread, volcanoes, sorting algorithms, the Roman calendar, bees, compound interest, rainbows".split(", ")
QUESTIONS = [f"Explain {topic} to a child." for topic in TOPICS] + [f"I have an exam tomorrow and little time. List five facts about {topic}, each in one sentence." for topic in TOPICS]

folder, shaped = map(Path, sys.argv[1:3])
folder.mkdir(parents=True, exist_ok=True)
model = snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "merges.txt", "model.safetensors"], ignore_patterns=["*/*"])
tokenizer = AutoTokenizer.from_pretrained(model)
chats = [tokenizer.apply_chat_template([{"role": "user", "content": question}], add_generation_prompt=True, return_dict=True).input_ids for question in QUESTIONS]
random.seed(0)
requests = {
    "SmolLM2-135M, 16 prompts": dict(model=model, prompts=chats, maxNewTokens=128, endIds=[tokenizer.eos_token_id]),
    "SmolLM2-135M, 1 prompt": dict(model=model, prompts=chats[:1], maxNewTokens=128, endIds=[]),
    # No shared start and no early end, so RunLens gains from neither.
    "Qwen2.5-0.5B shape, 16 prompts": dict(model=str(shaped), prompts=[random.choices(range(150_000), k=64) for _ in range(16)], maxNewTokens=64, endIds=[]),
}
for name, request in requests.items():
    (folder / f"{name}.json").write_text(json.dumps(request))
