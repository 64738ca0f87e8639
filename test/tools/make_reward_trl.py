"""Writes test/fixtures/rewards/{families,trl}: a classifier of every family with its rewards,
and runs of TRL's RewardTrainer, with the rewards of the tokens that the trainer made."""

import copy
import shutil
from pathlib import Path

import torch
from datasets import Dataset
from make_family_fixtures import FAMILIES, shake
from peft import LoraConfig, PeftModel
from reward_data import SETS, SMALL, SPECIAL, TOKENIZER, add_case, start, sums, tidy
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoModelForSequenceClassification, AutoModelForTokenClassification, AutoTokenizer
from transformers.modeling_layers import GenericForSequenceClassification
from trl import RewardConfig, RewardTrainer

CLASSIFIERS = {
    "llama": ("llama", SMALL),
    "qwen2": ("qwen2", dict(SMALL, tie_word_embeddings=True)),
    "qwen3": ("qwen3", dict(SMALL, head_dim=8)),
    "gpt2": ("gpt2", dict(n_embd=12, n_head=3, n_layer=2, n_positions=256)),
    **{name: FAMILIES[name] for name in FAMILIES if name not in ("padded", "gpt-neox-sequential")},
}
SIDES = ("chosen", "rejected")
QUIET = dict(use_cpu=True, bf16=False, report_to=[], save_only_model=True, gradient_checkpointing=False, disable_tqdm=True)


def load(folder: str, kind: type = AutoModelForSequenceClassification, **options) -> torch.nn.Module:
    return kind.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager", **options).eval()


@torch.no_grad()
def rewards(model: torch.nn.Module, pairs: list[list[list[int]]]) -> list[list[float]]:
    return [[model(torch.tensor([ids])).logits.flatten()[-1].item() for ids in pair] for pair in pairs]


def plain_ids(set_name: str) -> list[list[list[int]]]:
    tokenizer = AutoTokenizer.from_pretrained(TOKENIZER)
    return [[row.get(f"{side}_ids") or tokenizer(row.get("prompt", "") + row[side]).input_ids for side in SIDES] for row in SETS[set_name]]


def classifier_of(config: AutoConfig) -> type:
    """Where transformers has none, its generic head goes on the family's body, as the others are made."""
    if type(config) in AutoModelForSequenceClassification._model_mapping:
        return AutoModelForSequenceClassification._model_mapping[type(config)]
    body = AutoModel._model_mapping[type(config)]
    name = body.__name__.removesuffix("Model") + "ForSequenceClassification"
    return type(name, (GenericForSequenceClassification, body.__base__), dict(__module__=body.__module__))


def write_families() -> None:
    start("families")
    for name, (model_type, settings) in CLASSIFIERS.items():
        torch.manual_seed(0)
        config = AutoConfig.for_model(model_type, num_labels=1, **copy.deepcopy(settings if "text_config" in settings else {**SPECIAL, **settings}))
        kind = classifier_of(config)
        model = kind(config)
        shake(model, 0.25)
        model.to(torch.bfloat16).save_pretrained(f"families/{name}")
        for set_name in ["pairs", *(["ids"] if name == "phi3-longrope" else [])]:
            add_case(f"families/{name}", set_name, rewards(load(f"families/{name}", kind), plain_ids(set_name)))

    # verl's critics are token classifiers with one output.
    critic = AutoModelForTokenClassification.from_config(AutoConfig.for_model("qwen2", num_labels=1, **SMALL, **SPECIAL))
    shake(critic, 0.25)
    critic.to(torch.bfloat16).save_pretrained("families/global_step_7/critic")
    add_case("families/global_step_7/critic", "pairs", rewards(load("families/global_step_7/critic", AutoModelForTokenClassification), plain_ids("pairs")))


def trainer_of(model: torch.nn.Module, folder: str, evaluated: str, pad: str | None, lora: LoraConfig | None = None, **settings) -> RewardTrainer:
    tokenizer = AutoTokenizer.from_pretrained(TOKENIZER, pad_token=pad)
    data = dict(train_dataset=Dataset.from_list(sums(400, 0)), eval_dataset=Dataset.from_list(SETS[evaluated]))
    return RewardTrainer(model, RewardConfig(folder, **QUIET, **settings), processing_class=tokenizer, peft_config=lora, **data)


def trained_ids(trainer: RewardTrainer) -> list[list[list[int]]]:
    return [[row[f"{side}_ids"] for side in SIDES] for row in trainer.eval_dataset]


def write_runs() -> None:
    start("trl")
    Dataset.from_list(SETS["chats"]).to_parquet("sets/chats.parquet")
    torch.manual_seed(0)
    base = AutoModelForCausalLM.from_config(AutoConfig.for_model("qwen2", **SMALL, **SPECIAL, tie_word_embeddings=True))
    shake(base, 0.2)
    base.to(torch.bfloat16).save_pretrained("trl/base")

    every = dict(max_steps=30, save_steps=10, eval_steps=10, eval_strategy="steps", logging_steps=2, learning_rate=3e-4)
    trainer = trainer_of(load("trl/base", num_labels=1), "trl/run", "sums", "<s>", **every)
    trainer.train()
    for logged in (row for row in trainer.state.log_history if "eval_accuracy" in row):
        folder = f"trl/run/checkpoint-{logged['step']}"
        figures = dict(accuracy=logged["eval_accuracy"], loss=logged["eval_loss"], meanMargin=logged["eval_margin"])
        add_case(folder, "sums", rewards(load(folder), trained_ids(trainer)), dict(asTrained=True), **figures)
    for set_name in ("pairs", "pairs-implicit", "chats", "chats-implicit"):
        ids = trained_ids(trainer_of(load(folder), "trl/run", set_name, "<s>"))
        add_case(folder, set_name, rewards(load(folder), ids), dict(asTrained=set_name.startswith("pairs")))
    add_case(folder, "pairs-implicit", rewards(load(folder), plain_ids("pairs-implicit")))

    # With no padding token the trainer takes the EOS, so the model reads the token before that.
    adapters = {
        "lora": (None, LoraConfig(r=3, task_type="SEQ_CLS", target_modules="all-linear")),
        "lora-no-task": ("<s>", LoraConfig(r=3, target_modules=["q_proj", "v_proj"], modules_to_save=["score"])),
        "eos-as-padding": (None, None),
    }
    for name, (pad, lora) in adapters.items():
        trainer = trainer_of(load("trl/base", num_labels=1), f"trl/{name}", "pairs", pad, lora, max_steps=4, save_strategy="no", learning_rate=5e-2)
        trainer.train()
        trainer.save_model()
        assert isinstance(trainer.model, PeftModel) == (lora is not None)
        add_case(f"trl/{name}", "pairs", rewards(trainer.model.eval(), trained_ids(trainer)), dict(asTrained=True), loss=trainer.evaluate()["eval_loss"])
    unpadded = load("trl/eos-as-padding", pad_token_id=None)
    add_case("trl/eos-as-padding", "pairs", rewards(unpadded, plain_ids("pairs")))
    for file in Path("trl").rglob("training_args.bin"):
        file.unlink()
    shutil.rmtree("trl/run/runs", ignore_errors=True)
    tidy("trl")


if __name__ == "__main__":
    write_families()
    write_runs()
