"""What the make_reward_*.py scripts share: the sets, and the file of expected values of each group of fixtures."""

import json
import os
import random
import shutil
from pathlib import Path

FOLDER = Path(__file__).resolve().parent.parent / "fixtures" / "rewards"
TOKENIZER = "../models/tokenizer"
SMALL = dict(hidden_size=16, intermediate_size=24, num_hidden_layers=2, num_attention_heads=4, num_key_value_heads=2, max_position_embeddings=512)
SPECIAL = dict(vocab_size=310, bos_token_id=0, eos_token_id=2, pad_token_id=None)

PAIRS = [
    dict(prompt="What is 2 + 3?\n", chosen="The answer is 5.", rejected="The answer is six, I think.\n"),
    dict(prompt="What is 2 + 3?\n", chosen="5", rejected="55"),
    dict(prompt="It is on the ", chosen="table.", rejected="Grüße, 世界! 🌍"),
    dict(prompt="Count.\n", chosen="one two three four five six seven eight nine ten, " * 3, rejected="No.<|im_end|>"),
]


def turn(role: str, content: str) -> list[dict]:
    return [dict(role=role, content=content)]


CHATS = [dict(prompt=turn("user", row["prompt"]), **{side: turn("assistant", row[side]) for side in ("chosen", "rejected")}) for row in PAIRS[:3]]
CHATS.append(dict(CHATS[0], prompt=turn("system", "Be brief.") + turn("user", "Hi") + turn("assistant", "Hello.") + turn("user", "2 + 3?")))


def implicit(rows: list[dict]) -> list[dict]:
    return [{side: row["prompt"] + row[side] for side in ("chosen", "rejected")} for row in rows]


def sums(count: int, seed: int) -> list[dict]:
    """The chosen answer is usually the one that does not hedge."""
    draw, rows = random.Random(seed), []
    for _ in range(count):
        first, second = draw.randint(1, 9), draw.randint(1, 9)
        sure = draw.choice(["{}.", "It is {}.", "The answer is {}.", "The sum of the two is {}."]).format(first + second)
        unsure = draw.choice(["Maybe {}?", "{}, I think.", "I guess {}, or so.", "Is it {}? I am not sure of it."]).format(first + second + 1)
        chosen, rejected = (sure, unsure) if draw.random() < 0.85 else (unsure, sure)
        rows.append(dict(prompt=f"What is {first} + {second}?\n", chosen=chosen, rejected=rejected))
    return rows


def solutions(count: int, seed: int) -> list[dict]:
    """Running sums. A step that guesses is wrong, and so is every later one."""
    draw, rows = random.Random(seed), []
    for _ in range(count):
        terms = [draw.randint(1, 9) for _ in range(draw.randint(3, 5))]
        total, steps, labels = terms[0], [], []
        for term in terms[1:]:
            guesses = draw.random() < 0.3
            steps.append(f"{total} + {term} is {'maybe ' * guesses}{total + term + guesses}.")
            labels.append(not guesses and all(labels))
            total += term + guesses
        rows.append(dict(prompt=f"What is {' + '.join(map(str, terms))}?\n", completions=steps, labels=labels))
    return rows


def paddle_solutions() -> list[dict]:
    rows = [dict(src=[row["prompt"]], tgt=[], responses=row["completions"], labels=["+" if good else "-" for good in row["labels"]]) for row in solutions(6, 2)]
    return rows + [dict(rows[0], src=["Hi", "And 1 + 1?"], tgt=["Hello."])]


SETS = {
    "pairs": PAIRS,
    "pairs-implicit": implicit(PAIRS),
    "chats": CHATS,
    "chats-implicit": implicit(CHATS),
    "sums": sums(48, 1),
    "steps": solutions(12, 1),
    "paddle-pairs": [dict(src=[row["prompt"]], tgt=[], response=[row["rejected"], row["chosen"]], sort=[0, 1]) for row in PAIRS],
    "paddle-steps": paddle_solutions(),
    # Around the length at which the LongRoPE fixture changes its frequencies.
    "ids": [dict(chosen_ids=list(range(5, 5 + length)), rejected_ids=[9] * (length - 37)) for length in (39, 40, 41)],
}


def start(group: str) -> None:
    """Works in the fixtures' folder, so that every saved path is relative. Empties the group's own folder."""
    (FOLDER / "sets").mkdir(parents=True, exist_ok=True)
    os.chdir(FOLDER)
    for name, rows in SETS.items():
        Path("sets", f"{name}.jsonl").write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    shutil.rmtree(group, ignore_errors=True)
    Path(group).mkdir()


def add_case(checkpoint: str, set_name: str, scores: list, options: dict | None = None, **figures: float) -> None:
    """`scores` has a list for each row: its chosen and rejected reward, or each step's probability of being good."""
    file = Path(checkpoint.split("/")[0], "expected.json")
    cases = json.loads(file.read_text()) if file.exists() else []
    file.write_text(json.dumps([*cases, dict(checkpoint=checkpoint, set=set_name, options=options or {}, scores=scores, **figures)]))


def tidy(group: str) -> None:
    for name in ("README.md", "generation_config.json"):
        for file in Path(group).rglob(name):
            file.unlink()
