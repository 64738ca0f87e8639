"""Writes test/fixtures/tokenizers: one tokenizer of each common kind and several chat templates, with expected ids."""

import json
import random
import shutil
from pathlib import Path

from expected_kl import assistant_turns
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import PreTrainedTokenizerFast
from transformers.models.qwen2.tokenization_qwen2 import PRETOKENIZE_REGEX
from transformers.models.qwen3_5.tokenization_qwen3_5 import PRETOKENIZE_REGEX as QWEN35_REGEX

FOLDER = Path(__file__).parent.parent / "fixtures" / "tokenizers"
SPECIAL = ["<s>", "<|im_start|>", "<|im_end|>", "<unk>"]
CORPUS = ["The answer is on the table. What is one two three four five six seven eight nine ten?\n\n  It's 12, ١٢ or ½ \x85\x85 \ufeff!"] * 4
PIECES = [*"aeT.,'?1ß½١世🌍", " ", "  ", "\n", "\r\n", "\t", "\x85", "\ufeff", "\xa0", "e\u0301", "'s", "'S", " the", "12", "<|im_end|>"]

TURNS = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
TEMPLATES = {
    "plain": "{{ bos_token }}" + TURNS + "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}",
    "opens a think block": TURNS + "{% if add_generation_prompt %}<|im_start|>assistant\n<think>\n{% endif %}",
    "drops earlier reasoning": (
        "{% for m in messages %}<|im_start|>{{ m.role }}\n"
        "{{ m.content if loop.last else m.content.split('</think>')[-1].lstrip() }}<|im_end|>\n{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    ),
    "ends its prompt with a space": (
        "{% for m in messages %}{{ m.role | capitalize }}: {{ m.content | trim }}"
        "{{ eos_token if m.role == 'assistant' else '\\n' }}{% endfor %}{% if add_generation_prompt %}Assistant: {% endif %}"
    ),
}
MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "What is 1 + 1?"},
    {"role": "assistant", "content": "one, two</think> It is two."},
    {"role": "user", "content": "And one more?"},
    {"role": "assistant", "content": "three</think> It is three."},
]


def byte_level(*steps: pre_tokenizers.PreTokenizer) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(list(steps))
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    tokenizer.train_from_iterator(CORPUS, trainers.BpeTrainer(vocab_size=310, special_tokens=SPECIAL, initial_alphabet=alphabet))
    return tokenizer


def with_bos(tokenizer: Tokenizer) -> Tokenizer:
    tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    return tokenizer


def sentence_piece_style() -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", byte_fallback=True, fuse_unk=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    byte_tokens = [f"<0x{byte:02X}>" for byte in range(256)]
    tokenizer.train_from_iterator(CORPUS, trainers.BpeTrainer(vocab_size=330, special_tokens=SPECIAL + byte_tokens))
    definition = json.loads(tokenizer.to_str())
    definition["added_tokens"] = definition["added_tokens"][: len(SPECIAL)]
    return with_bos(Tokenizer.from_str(json.dumps(definition)))


def other_families() -> dict[str, Tokenizer]:
    """The text preparation of other families' releases, over our own small vocabularies."""
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    gemma, phi3 = sentence_piece_style(), sentence_piece_style()
    gemma.normalizer, gemma.pre_tokenizer = normalizers.Replace(" ", "▁"), pre_tokenizers.Split(" ", "merged_with_previous")
    gemma.add_tokens([AddedToken(text, normalized=False) for text in ("\n\n", "▁▁", "\t")])
    phi3.normalizer, phi3.pre_tokenizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]), None
    phi3.add_special_tokens([AddedToken("<|im_end|>", rstrip=True, normalized=False)])
    pythia = byte_level(pre_tokenizers.ByteLevel(add_prefix_space=False))
    pythia.normalizer = normalizers.NFC()
    pythia.add_tokens([AddedToken(" " * count, normalized=True) for count in (3, 2)])
    # Words are split where their case changes, as in Phi-4 and Mistral's Tekken.
    upper, lower = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
    cased = "|".join(rf"[^\r\n\p{{L}}\p{{N}}]?{word}(?i:'s|'t)?" for word in (f"{upper}*{lower}+", f"{upper}+{lower}*")) + "|" + PRETOKENIZE_REGEX
    return {
        "gemma": gemma,
        "phi3": phi3,
        "pythia": pythia,
        "qwen3.5": byte_level(pre_tokenizers.Split(Regex(QWEN35_REGEX), "isolated"), as_bytes),
        "cased": byte_level(pre_tokenizers.Split(Regex(cased), "removed", invert=True), as_bytes),
    }


def chat_tokenizer(template: str = TEMPLATES["plain"]) -> PreTrainedTokenizerFast:
    tokenizer = with_bos(byte_level(pre_tokenizers.ByteLevel(add_prefix_space=False)))
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", eos_token="<|im_end|>", chat_template=template)


def awkward_texts(count: int) -> list[str]:
    chooser = random.Random(0)
    return CORPUS[:1] + ["".join(chooser.choices(PIECES, k=chooser.randint(1, 12))) for _ in range(count)]


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    words = pre_tokenizers.ByteLevel(add_prefix_space=False)
    qwen = byte_level(pre_tokenizers.Split(Regex(PRETOKENIZE_REGEX), "isolated"), pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False))
    qwen.normalizer = normalizers.NFC()
    kinds = {"gpt2": byte_level(words), "digits": byte_level(pre_tokenizers.Digits(True), words), "qwen": qwen, "sentencepiece": sentence_piece_style()}
    kinds |= other_families()
    texts = awkward_texts(150)
    for name, tokenizer in kinds.items():
        (FOLDER / name).mkdir(parents=True)
        tokenizer.save(str(FOLDER / name / "tokenizer.json"), pretty=False)
    ids = {name: [tokenizer.encode(text).ids for text in texts] for name, tokenizer in kinds.items()}
    chats = [dict(name=name, template=text, turns=assistant_turns(chat_tokenizer(text), MESSAGES)) for name, text in TEMPLATES.items()]
    (FOLDER / "expected.json").write_text(json.dumps(dict(texts=texts, ids=ids, messages=MESSAGES, chats=chats)))


if __name__ == "__main__":
    main()
