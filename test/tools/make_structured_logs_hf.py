"""One tiny Hugging Face Trainer run that reports to TensorBoard, W&B and MLflow, in the current folder."""

import socket

import torch
import wandb
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments, set_seed


def main() -> None:
    socket.gethostname = lambda: "host"
    torch.set_num_threads(1)
    set_seed(0)
    config = GPT2Config(vocab_size=16, n_positions=8, n_embd=8, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0)
    rows = [{"input_ids": ids, "labels": ids} for ids in ((torch.arange(8) + start) % 16 for start in range(16))]
    settings = TrainingArguments(
        output_dir=".",
        run_name="tiny",
        use_cpu=True,
        max_steps=12,
        per_device_train_batch_size=4,
        learning_rate=0.01,
        logging_steps=2,
        eval_strategy="steps",
        eval_steps=6,
        save_strategy="no",
        report_to=["tensorboard", "wandb", "mlflow"],
    )
    trainer = Trainer(model=GPT2LMHeadModel(config), args=settings, train_dataset=rows, eval_dataset=rows[:4])
    trainer.train()
    trainer.save_state()
    wandb.finish()


if __name__ == "__main__":
    main()
