"""Writes test/fixtures/sets with datasets, pandas and pyarrow, and the tokens that transformers gives their rows."""

import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Dataset
from expected_kl import Segment, after, assistant_turns
from transformers import AutoTokenizer

FIXTURES = Path(__file__).parents[1] / "fixtures"
OUT = FIXTURES / "sets"
TOKENIZER = AutoTokenizer.from_pretrained(FIXTURES / "models/tokenizer")

# Like real ones, it prints tools as JSON and asks whether a message has a field.
TOOL_TEMPLATE = (
    "{% if tools %}{{ tools | tojson }}{% endif %}{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
    "{% if m.tool_calls is defined %}call{{ m.tool_calls[0].function | tojson }}{% endif %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
QUESTIONS = ["What is 9 + 3?", 'It\'s "one",\ttwo\\n\nand café?', "Name a colour."]
ANSWERS = ["The sum is 12.", "\nThree, it's said.", "Red is one."]


def turn(role: str, content: str) -> dict:
    return {"role": role, "content": content}


PROMPTS = [
    [turn("user", QUESTIONS[0])],
    [turn("system", "Be brief."), turn("user", QUESTIONS[1])],
    [turn("user", "Hello."), turn("assistant", "Hello!"), turn("user", QUESTIONS[2])],
]
CHATS = [prompt + [turn("assistant", answer)] for prompt, answer in zip(PROMPTS, ANSWERS)]


def encode(text: str) -> list[int]:
    return TOKENIZER(text, add_special_tokens=False).input_ids


def context_of(prompt: list[dict]) -> list[int]:
    return encode(TOKENIZER.apply_chat_template(prompt, tokenize=False, add_generation_prompt=True))


def write_lines(name: str, rows: list[dict]) -> None:
    (OUT / name).write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")


def prompt_sets() -> None:
    """verl's schema, and TRL's with a ground truth beside the prompt."""
    sources = ["maths/small", "words", "maths/small"]
    rows = [
        {
            "data_source": source,
            "prompt": prompt,
            "ability": "math",
            "reward_model": {"style": "rule", "ground_truth": "12"},
            "extra_info": {"split": "test", "index": index, "question": question, "answer": answer},
        }
        for index, (source, prompt, question, answer) in enumerate(zip(sources, PROMPTS, QUESTIONS, ANSWERS))
    ]
    Dataset.from_list(rows).to_parquet(OUT / "verl.parquet")
    Dataset.from_dict({"prompt": PROMPTS, "solution": ANSWERS}).to_parquet(OUT / "trl-prompts.parquet")


def tables() -> None:
    pairs = pd.DataFrame({"prompt": QUESTIONS, "response": ANSWERS})
    pairs.to_csv(OUT / "pairs.csv")
    pairs.to_csv(OUT / "pairs.tsv", sep="\t", index=False)
    for orient in ["columns", "index", "split", "table"]:
        pairs.to_json(OUT / f"pairs-{orient}.json", orient=orient)
    for codec in ["snappy", "zstd", "gzip", "brotli", "lz4"]:
        pairs.to_parquet(OUT / f"pairs-{codec}.parquet", compression=codec)
    pd.DataFrame({"messages": CHATS}).to_csv(OUT / "chats-pandas.csv", index=False)
    Dataset.from_dict({"messages": CHATS}).to_csv(OUT / "chats-datasets.csv")
    Dataset.from_dict({"messages": CHATS}).to_parquet(OUT / "chats.parquet")


def many_pages() -> None:
    """Row n holds the number n, in several row groups of several pages, with some values missing."""
    count = 90
    table = pa.table(
        {
            "prompt": [[turn("user", f"{n}.{at}") for at in range(1 + n % 3)] for n in range(count)],
            "response": [None if n % 7 == 0 else f"r{n}" for n in range(count)],
            "meta": [None if n % 10 == 0 else {"kind": n % 2, "other": "x"} for n in range(count)],
        }
    )
    for version in ["1.0", "2.0"]:
        options = {"data_page_version": version, "use_dictionary": version == "1.0", "write_statistics": False}
        path = OUT / f"pages-v{version[0]}.parquet"
        pq.write_table(table, path, row_group_size=40, data_page_size=1, write_batch_size=16, **options)


def tool_calls() -> list[list[Segment]]:
    """Arrow gives each struct the fields of all the others, as nulls."""
    rows = []
    for name, argument in [("add", "left"), ("look", "word")]:
        call = {"type": "function", "function": {"name": name, "arguments": {argument: "x"}}}
        messages = [turn("user", "Go."), {**turn("assistant", ""), "tool_calls": [call]}, turn("tool", "4")]
        tools = [{"name": name, "parameters": {argument: {"type": "string"}}}]
        rows.append({"messages": messages + [turn("assistant", "Four.")], "tools": tools})
    pq.write_table(pa.Table.from_pylist(rows), OUT / "tools.parquet")
    Dataset.from_list(rows, on_mixed_types="use_json").to_parquet(OUT / "tools-json.parquet")

    def turns(row: dict) -> list[Segment]:
        def render(count: int, prompt: bool) -> list[int]:
            options = {"tools": row["tools"], "chat_template": TOOL_TEMPLATE, "add_generation_prompt": prompt}
            return encode(TOKENIZER.apply_chat_template(row["messages"][:count], tokenize=False, **options))

        return [after(render(at, True), render(at + 1, False)[:-1]) for at in [1, 3]]

    return [turns(row) for row in rows]


def rollouts() -> list[list[Segment]]:
    """Each trainer's dump of the same rollouts, decoded as that trainer decodes them."""
    contexts = [context_of(prompt) for prompt in PROMPTS]
    responses = [encode(answer) for answer in ANSWERS]
    inputs = TOKENIZER.batch_decode(contexts, skip_special_tokens=True)
    outputs = TOKENIZER.batch_decode([ids + [TOKENIZER.eos_token_id] for ids in responses], skip_special_tokens=True)
    write_lines(
        "verl-rollouts.jsonl",
        [{"input": one, "output": other, "gts": "12", "score": 1.0, "step": 7} for one, other in zip(inputs, outputs)],
    )
    extras = {"step": [7] * 3, "reward": [1.0] * 3, "advantage": [0.0] * 3}
    pd.DataFrame({"prompt": inputs, "completion": outputs, **extras}).to_parquet(OUT / "trl-decoded.parquet")
    table = {"prompt": PROMPTS, "completion": [chat[-1:] for chat in CHATS], **extras}
    pq.write_table(Dataset.from_dict(table, on_mixed_types="use_json").data.table, OUT / "trl-messages.parquet")
    kept = TOKENIZER.batch_decode(contexts)
    write_lines(
        "swift-completions.jsonl",
        [
            {"step": [step] * len(kept[part]), "prompt": kept[part], "completion": outputs[part], "advantages": [0.0] * len(kept[part])}
            for step, part in [("1", slice(0, 2)), ("2", slice(2, 3))]
        ],
    )
    return [[(context + response, len(context))] for context, response in zip(contexts, responses)]


def main() -> None:
    OUT.mkdir(exist_ok=True)
    prompt_sets()
    tables()
    many_pages()
    expected = {
        "toolTemplate": TOOL_TEMPLATE,
        "contexts": [context_of(prompt) for prompt in PROMPTS],
        "pairs": [[after(TOKENIZER(q).input_ids, TOKENIZER(q + a).input_ids)] for q, a in zip(QUESTIONS, ANSWERS)],
        "chats": [assistant_turns(TOKENIZER, chat) for chat in CHATS],
        "lastTurns": [assistant_turns(TOKENIZER, chat)[-1:] for chat in CHATS],
        "tools": tool_calls(),
        "rollouts": rollouts(),
    }
    (OUT / "expected.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
