"""The definitions of docs/kl.md in transformers and PyTorch, as the source of expected values."""

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

# Token ids, and the index of the first scored one.
Segment = tuple[list[int], int]


def after(context: list[int], ids: list[int]) -> Segment:
    shared = next((index for index, (a, b) in enumerate(zip(context, ids)) if a != b), min(len(context), len(ids)))
    return ids, max(1, shared)


def assistant_turns(tokenizer: PreTrainedTokenizerBase, messages: list[dict]) -> list[Segment]:
    def encode(text: str) -> list[int]:
        return tokenizer(text, add_special_tokens=False).input_ids

    whole = tokenizer.apply_chat_template(messages, tokenize=False)
    turns = []
    for index, message in enumerate(messages):
        if message["role"] != "assistant":
            continue
        context = tokenizer.apply_chat_template(messages[:index], tokenize=False, add_generation_prompt=True)
        if whole.startswith(context):
            ids, start = after(encode(context), encode(whole))
            turns.append((ids[: ids.index(tokenizer.eos_token_id, start) + 1], start))
        else:
            turns.append(after(encode(context), encode(context + message["content"]) + [tokenizer.eos_token_id]))
    return turns


def segments_of(tokenizer: PreTrainedTokenizerBase, row: dict) -> list[Segment]:
    if "messages" in row:
        return assistant_turns(tokenizer, row["messages"])
    if "text" in row:
        return [after([], tokenizer(row["text"]).input_ids)]
    if "prompt_ids" in row:
        return [after(row["prompt_ids"], row["prompt_ids"] + row["completion_ids"])]
    return [after(tokenizer(row["prompt"]).input_ids, tokenizer(row["prompt"] + row["response"]).input_ids)]


@torch.inference_mode()
def score(
    checkpoint: PreTrainedModel,
    reference: PreTrainedModel,
    segments: list[Segment],
    temperature: float = 1.0,
    sums: torch.dtype = torch.float64,
) -> dict[str, float]:
    """A sample's totals, from float32 models, one text at a time."""
    parts: list[dict[str, torch.Tensor]] = []
    for ids, start in segments:
        log_p, log_q = (
            (model(torch.tensor([ids])).logits[0, start - 1 : -1].to(sums) / temperature).log_softmax(-1)
            for model in (checkpoint, reference)
        )
        targets = torch.tensor(ids[start:])[:, None]
        own, ref = log_p.gather(1, targets)[:, 0], log_q.gather(1, targets)[:, 0]
        parts.append(
            {
                "kl": (log_p.exp() * (log_p - log_q)).sum(-1),
                "reverseKl": (log_q.exp() * (log_q - log_p)).sum(-1),
                "k1": own - ref,
                "k3": (ref - own).exp() - 1 + own - ref,
                "logProb": own,
                "refLogProb": ref,
                "entropy": -(log_p.exp() * log_p).sum(-1),
                "refEntropy": -(log_q.exp() * log_q).sum(-1),
            }
        )
    values = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
    extremes = {"klMin": values["kl"].min().item(), "klMax": values["kl"].max().item()}
    return {"tokens": len(values["kl"]), **{name: each.sum().item() for name, each in values.items()}, **extremes}
