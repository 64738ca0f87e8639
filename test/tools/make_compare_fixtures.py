"""Trains the sample's base model for a few steps with TRL's GRPO and RLOO, and keeps what a comparison reads."""

import dataclasses
import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from sample_grpo import correct_sum, equation_format
from trl import GRPOConfig, GRPOTrainer, RLOOConfig, RLOOTrainer

ROOT = Path(__file__).resolve().parents[2]
OUTPUT = ROOT / "test" / "fixtures" / "compare"
STEPS = 8
SETTINGS: dict[str, Any] = {
    "output_dir": ".",
    "max_steps": STEPS,
    "learning_rate": 1e-3,
    "per_device_train_batch_size": 16,
    "num_generations": 4,
    "max_completion_length": 16,
    "logging_steps": 1,
    "log_completions": True,
    "num_completions_to_print": 1,
    "save_strategy": "no",
    "use_cpu": True,
    "bf16": False,
    "gradient_checkpointing": False,
    "report_to": "none",
}


def problems() -> Dataset:
    lines = (ROOT / "media/sample/sets/on-task-addition.jsonl").read_text().splitlines()
    rows = [json.loads(line) for line in lines]
    return Dataset.from_list(
        [{"prompt": row["prompt"], "total": int(row["response"].split()[-1].rstrip("."))} for row in rows]
    )


def train(name: str, trainer_class: type, settings: Any) -> None:
    trainer = trainer_class(
        model=str(ROOT / "media/sample/base"),
        reward_funcs=[correct_sum, equation_format],
        args=settings,
        train_dataset=problems(),
    )
    trainer.train()
    trainer.save_state()
    trainer.save_model()
    folder = OUTPUT / name
    (folder / "completions").mkdir(parents=True)
    kept = [f"completions/completions_{step:05d}.parquet" for step in (1, 4)]
    for file in ["trainer_state.json", "training_args.bin", *kept]:
        shutil.copy(file, folder / file)
    if name == "grpo":
        (OUTPUT / "printed-arguments.txt").write_text(f"Training/evaluation parameters {settings}\n")
        plain = {field.name: settings.to_dict()[field.name] for field in dataclasses.fields(settings)}
        (OUTPUT / "arguments.json").write_text(json.dumps(plain, default=str) + "\n")


def main() -> None:
    torch.set_num_threads(1)
    shutil.rmtree(OUTPUT, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        train("grpo", GRPOTrainer, GRPOConfig(**SETTINGS, beta=0.04, reward_weights=[1.0, 0.2], scale_rewards="none"))
        train("rloo", RLOOTrainer, RLOOConfig(**SETTINGS, beta=0.05))


if __name__ == "__main__":
    main()
