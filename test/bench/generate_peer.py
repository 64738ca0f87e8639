"""Greedy responses from transformers' float32 `generate`, in one left-padded batch. Reads a request as JSON."""

import json
import sys
import time
from pathlib import Path

import torch
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, AutoConfig

request = json.loads(Path(sys.argv[1]).read_text())
# transformers imports a model's code on first use, which is not to be timed.
kind = MODEL_FOR_CAUSAL_LM_MAPPING[type(AutoConfig.from_pretrained(request["model"]))]
started = time.perf_counter()
model = kind.from_pretrained(request["model"], dtype=torch.float32).to(sys.argv[2])
width = max(map(len, request["prompts"]))
ids = torch.tensor([[0] * (width - len(prompt)) + prompt for prompt in request["prompts"]], device=model.device)
mask = torch.tensor([[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in request["prompts"]], device=model.device)
ends = request["endIds"]
output = model.generate(ids, attention_mask=mask, do_sample=False, max_new_tokens=request["maxNewTokens"], eos_token_id=ends or None, pad_token_id=0)
responses = [row[: next((at + 1 for at, token in enumerate(row) if token in ends), len(row))] for row in output[:, width:].tolist()]
print(json.dumps({"responses": responses, "seconds": time.perf_counter() - started}))
