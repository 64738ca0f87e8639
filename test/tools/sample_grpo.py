"""One GRPO run, set up by ./config.yaml. make_sample_run.py starts it in the run's folder."""

import re
import sys
from typing import Any

import torch
from datasets import load_dataset
from trl import GRPOConfig, GRPOTrainer, ModelConfig, TrlParser


def correct_sum(completions: list[str], total: list[int], **_: Any) -> list[float]:
    """Reward completions that end with the right number."""
    return [float(text.endswith(f" {want}.")) for text, want in zip(completions, total)]


def equation_format(completions: list[str], **_: Any) -> list[float]:
    """Reward completions written as an equation, right or wrong."""
    return [float(bool(re.fullmatch(r" \d+ \+ \d+ = \d+\.", text))) for text in completions]


def main(train_file: str, eval_file: str) -> None:
    torch.set_num_threads(1)
    parser = TrlParser((GRPOConfig, ModelConfig))
    settings, model = parser.parse_args_and_config(["--config", "config.yaml"])
    settings.model_init_kwargs = {"dtype": model.dtype}
    data = load_dataset("json", data_files={"train": train_file, "eval": eval_file})
    trainer = GRPOTrainer(
        model=model.model_name_or_path,
        reward_funcs=[correct_sum, equation_format],
        args=settings,
        train_dataset=data["train"],
        eval_dataset=data["eval"],
    )
    trainer.train()
    trainer.save_state()


if __name__ == "__main__":
    main(*sys.argv[1:])
