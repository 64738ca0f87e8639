"""Writes test/fixtures/rewards/{openrlhf,prm} with OpenRLHF's own model and dataset, and with TRL's PRMTrainer.

Later versions of TRL have no PRMTrainer, so both packages go in a folder on PYTHONPATH:
`pip install --no-deps --target FOLDER trl==0.29.1 openrlhf==0.11.2`. Run make_reward_trl.py first, for the base.
"""

import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import torch
from datasets import Dataset
from make_family_fixtures import shake
from peft import LoraConfig
from reward_data import SETS, SMALL, SPECIAL, TOKENIZER, add_case, solutions, start, tidy
from transformers import AutoConfig, AutoModel, AutoModelForTokenClassification, AutoTokenizer

QUIET = dict(use_cpu=True, bf16=False, report_to=[], save_only_model=True, gradient_checkpointing=False, disable_tqdm=True)


@torch.no_grad()
def write_openrlhf() -> None:
    # Needed only on GPUs, but imported at once.
    absent = ("deepspeed", "deepspeed.utils", "flash_attn", "flash_attn.bert_padding", "flash_attn.utils", "flash_attn.utils.distributed", "pylatexenc", "pylatexenc.latex2text", "ray")
    sys.modules.update({name: MagicMock() for name in absent})
    from openrlhf.datasets.reward_dataset import RewardDataset
    from openrlhf.models.model import _get_critic_model, _get_reward_model

    for name in absent:
        del sys.modules[name]
    start("openrlhf")
    tokenizer = AutoTokenizer.from_pretrained(TOKENIZER)
    # name: family, its class, the head's name
    kinds = {"score": ("qwen2", _get_reward_model, "score"), "value-head": ("llama", _get_reward_model, "value_head"), "critic": ("llama", _get_critic_model, "worth")}
    for name, (model_type, class_of, prefix) in kinds.items():
        torch.manual_seed(0)
        config = AutoConfig.for_model(model_type, **SMALL, **SPECIAL, normalize_reward=False)
        body = AutoModel._model_mapping[type(config)]
        model = class_of(body.__base__, body, prefix)(config).eval()
        shake(model, 0.25)
        for weight in model.parameters():
            weight.copy_(weight.bfloat16())

        def reward(ids: torch.Tensor) -> float:
            if name != "critic":
                return model(ids, torch.ones_like(ids)).item()
            # A critic gives the value before each action, so the text gets one.
            ids = torch.cat([ids, ids[:, :1]], 1)
            return model(ids, torch.ones(1, 1), torch.ones_like(ids)).item()

        texts = [[row["prompt"] + row[side] for side in ("chosen", "rejected")] for row in SETS["pairs"]]
        add_case(f"openrlhf/{name}", "pairs", [[reward(tokenizer(text, return_tensors="pt").input_ids) for text in pair] for pair in texts])
        for set_name in ("pairs", "chats") if name == "score" else ():
            keys = SimpleNamespace(prompt_key="prompt", chosen_key="chosen", rejected_key="rejected", apply_chat_template=set_name == "chats")
            data = RewardDataset(Dataset.from_list(SETS[set_name]), tokenizer, 512, SimpleNamespace(args=SimpleNamespace(data=keys)), num_processors=None)
            add_case(f"openrlhf/{name}", set_name, [[reward(data[row][0]), reward(data[row][2])] for row in range(len(data))], dict(asTrained=True))
        # What train_rm.py and its trainer add before saving.
        config.update(dict(value_head_prefix=prefix, mean=0.4, std=1.7, normalize_reward=name == "value-head"))
        model.to(torch.bfloat16).save_pretrained(f"openrlhf/{name}")


def write_process_models() -> None:
    from trl.experimental.prm import PRMConfig, PRMTrainer

    start("prm")
    lora = LoraConfig(r=3, task_type="TOKEN_CLS", target_modules=["q_proj", "down_proj"])
    gpt2 = AutoConfig.for_model("gpt2", n_embd=12, n_head=3, n_layer=2, n_positions=256, **SPECIAL)
    # name: base, adapter, separator, steps
    runs = {"run": ("trl/base", None, "\n", 40), "lora": ("trl/base", lora, "\n\n", 4), "gpt2": (gpt2, None, " |", 4)}
    for name, (base, adapter, separator, steps) in runs.items():
        torch.manual_seed(0)
        model = AutoModelForTokenClassification.from_config(base) if name == "gpt2" else AutoModelForTokenClassification.from_pretrained(base, dtype=torch.float32)
        arguments = PRMConfig(f"prm/{name}", **QUIET, step_separator=separator, max_steps=steps, learning_rate=2.8e-3, save_steps=steps, eval_steps=steps // 4, eval_strategy="steps")
        data = dict(train_dataset=Dataset.from_list(solutions(320, 0)), eval_dataset=Dataset.from_list(SETS["steps"]))
        trainer = PRMTrainer(model, arguments, processing_class=AutoTokenizer.from_pretrained(TOKENIZER, pad_token="<s>"), peft_config=adapter, **data)
        trainer.train()
        scores = []
        for row in trainer.eval_dataset:
            logits = trainer.model.eval()(torch.tensor([row["input_ids"]])).logits[0]
            scores.append(logits[torch.tensor(row["labels"]) != -100].softmax(-1)[:, 1].tolist())
        add_case(f"prm/{name}/checkpoint-{steps}", "steps", scores, accuracy=trainer.evaluate()["eval_accuracy"])
    tidy("prm")


if __name__ == "__main__":
    write_process_models()
    write_openrlhf()
