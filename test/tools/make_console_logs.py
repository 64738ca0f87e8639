"""Writes test/fixtures/logs/console: what real trainers print, each beside the values that the trainer itself held.

Run once for each writer, in an environment that has it:
    make_console_logs.py transformers    (version 4, then version 5)
    make_console_logs.py sb3
    make_console_logs.py paddlenlp
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

FIXTURES = Path(__file__).parent.parent / "fixtures" / "logs" / "console"
SAMPLES = 48


def train_transformers(variant: str) -> list[dict]:
    import torch
    from transformers import Trainer, TrainerCallback, TrainingArguments

    class Line(torch.nn.Linear):
        def forward(self, x, labels):
            return {"loss": (super().forward(x).squeeze(-1) - labels).square().mean()}

    class Crash(TrainerCallback):
        def on_step_begin(self, args, state, control, **kwargs):
            if state.global_step == 21:
                raise RuntimeError("the reward server went away")

    def trainer(callbacks=()):
        torch.manual_seed(0)
        rows = [{"x": x, "labels": x.sum()} for x in torch.randn(SAMPLES, 3)]
        arguments = TrainingArguments(
            "out", per_device_train_batch_size=4, num_train_epochs=2, learning_rate=0.05, logging_steps=4,
            # As many evaluation batches as training steps, so that the two bars look alike.
            per_device_eval_batch_size=2, eval_strategy="steps", eval_steps=6, eval_on_start=variant == "bar",
            save_steps=12, disable_tqdm=variant == "plain", report_to=[], use_cpu=True,
        )  # fmt: skip
        return Trainer(Line(3, 1), arguments, train_dataset=rows, eval_dataset=rows, callbacks=list(callbacks))

    if variant == "resumed":
        try:
            trainer([Crash()]).train()
        except RuntimeError:
            sys.excepthook(*sys.exc_info())
    run = trainer()
    run.train(resume_from_checkpoint=variant == "resumed")
    return run.state.log_history


def train_sb3(variant: str) -> list[dict]:
    import gymnasium
    from stable_baselines3 import PPO
    from stable_baselines3.common.callbacks import EvalCallback
    from stable_baselines3.common.logger import KVWriter, configure
    from stable_baselines3.common.monitor import Monitor

    history = []

    class Keep(KVWriter):
        def write(self, values, excluded, step=0):
            history.append({"step": step} | {key: float(value) for key, value in values.items()})

    model = PPO("MlpPolicy", "CartPole-v1", n_steps=64, n_epochs=1, seed=0, verbose=1, device="cpu")
    logger = configure("out", ["stdout"])
    logger.output_formats.append(Keep())
    model.set_logger(logger)
    model.learn(256, callback=EvalCallback(Monitor(gymnasium.make("CartPole-v1")), eval_freq=100, n_eval_episodes=2))
    return history


def train_paddlenlp(variant: str) -> list[dict]:
    import paddle
    from paddlenlp.trainer import Trainer, TrainerCallback, TrainingArguments

    history = []

    class Line(paddle.nn.Linear):
        def forward(self, x, labels):
            output = super().forward(x).squeeze(-1)
            return (output - labels).square().mean(), output

    class Rows(paddle.io.Dataset):
        def __len__(self):
            return SAMPLES

        def __getitem__(self, index):
            return {"x": inputs[index], "labels": inputs[index].sum()}

    class ScaledEpoch(Trainer):
        """Scales the epoch of training rows, as PaddleNLP's RewardTrainer does."""

        def log(self, logs, **kwargs):
            if "loss" in logs:
                self.state.epoch = self.state.epoch * arguments.num_train_epochs
            super().log(logs, **kwargs)

    class Keep(TrainerCallback):
        def on_log(self, args, state, control, logs=None, **kwargs):
            history.append({"step": state.global_step} | logs)

    paddle.seed(0)
    inputs = paddle.randn([SAMPLES, 3]).numpy()
    arguments = TrainingArguments(
        "out", per_device_train_batch_size=4, num_train_epochs=2, learning_rate=0.05, logging_steps=4, do_eval=True,
        evaluation_strategy="steps", eval_steps=6, save_strategy="no", disable_tqdm=variant != "bar",
        report_to=["none"], device="cpu", logging_dir="out",
    )  # fmt: skip
    kind = ScaledEpoch if variant == "scaled" else Trainer
    trainer = kind(Line(3, 1), args=arguments, train_dataset=Rows(), eval_dataset=Rows(), callbacks=[Keep()])
    trainer.log_metrics("train", trainer.train().metrics)
    return history


WRITERS = {
    "transformers": (train_transformers, ["bar", "buffered", "plain", "resumed"]),
    "sb3": (train_sb3, ["ppo"]),
    "paddlenlp": (train_paddlenlp, ["bar", "scaled"]),
}


def record(writer: str, variant: str) -> None:
    name = writer
    if writer == "transformers":
        from importlib.metadata import version

        name += version(writer).split(".")[0]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONWARNINGS": "ignore"}
    # Left buffered, the rows on stdout reach the file long after the bars on stderr.
    environment["PYTHONUNBUFFERED"] = "" if variant == "buffered" else "1"
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, Path(__file__).resolve(), writer, variant]
        printed = subprocess.run(
            command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=True
        ).stdout
        history = json.loads(Path(folder, "history.json").read_text())
    without_folders = re.sub(rb"(?<![\w\]])/(?:[\w.-]+/)+", b"", printed)
    (FIXTURES / f"{name}-{variant}.log").write_bytes(without_folders)
    (FIXTURES / f"{name}-{variant}.json").write_text("[\n" + ",\n".join(map(json.dumps, history)) + "\n]\n")


if __name__ == "__main__":
    train, variants = WRITERS[sys.argv[1]]
    if len(sys.argv) > 2:
        Path("history.json").write_text(json.dumps(train(sys.argv[2])))
    else:
        for each in variants:
            record(sys.argv[1], each)
