"""Writes test/fixtures/rewards/paddle. Run it with a Python that has what make_layout_paddle.py names.

PaddleNLP's package leaves out the scripts in llm/alignment that define its reward models. The classes here put the
package's own bodies and heads together under the same names, and Paddle then runs and saves them.
"""

import tempfile
from pathlib import Path

import numpy as np
import paddle
from paddle import nn
from paddlenlp.trainer import Trainer, TrainingArguments
from paddlenlp.transformers import (
    LlamaConfig, LlamaLMHead, LlamaModel, LlamaPretrainedModel, MistralConfig, MistralLMHead, MistralModel, MistralPreTrainedModel,
    PretrainedModel, Qwen2Config, Qwen2Model,
)  # fmt: skip
from reward_data import SETS, SMALL, SPECIAL, TOKENIZER, add_case, start, tidy
from tokenizers import Tokenizer


class LlamaModelForScore(LlamaPretrainedModel):
    def __init__(self, config: LlamaConfig) -> None:
        super().__init__(config)
        self.llama = LlamaModel(config)
        self.score_head = nn.Linear(config.hidden_size, 1, bias_attr=False)

    def forward(self, ids: paddle.Tensor) -> paddle.Tensor:
        return self.score_head(self.llama(ids)[0])


class AutoModelForScore(PretrainedModel):
    """The reward model and critic of PaddleNLP's PPO, whose normalizer is saved with it."""

    config_class = Qwen2Config

    def __init__(self, config: Qwen2Config) -> None:
        super().__init__(config)
        self.model = Qwen2Model(config)
        self.score_head = nn.Linear(config.hidden_size, config.score_dim, bias_attr=config.bias)
        self.normalizer = nn.Layer()
        for name, value in dict(mean=paddle.zeros([1]), var=paddle.ones([1]), count=paddle.zeros([1], "int64")).items():
            self.normalizer.register_buffer(name, value)

    def forward(self, ids: paddle.Tensor) -> paddle.Tensor:
        return self.score_head(self.model(ids)[0])


class LlamaModelForPRM(LlamaPretrainedModel):
    def __init__(self, config: LlamaConfig) -> None:
        super().__init__(config)
        self.llama, self.lm_head = LlamaModel(config), LlamaLMHead(config)

    def forward(self, ids: paddle.Tensor) -> paddle.Tensor:
        return self.lm_head(self.llama(ids)[0])


class MistralModelForPRM(MistralPreTrainedModel):
    def __init__(self, config: MistralConfig) -> None:
        super().__init__(config)
        self.mistral, self.lm_head = MistralModel(config), MistralLMHead(config)

    def forward(self, ids: paddle.Tensor) -> paddle.Tensor:
        return self.lm_head(self.mistral(ids)[0])


COMMON = dict(SMALL, **dict(SPECIAL, pad_token_id=0), dtype="float32")
PPO = dict(score_dim=1, bias=True, score_type="reward", do_normalize=False, normalizer_type="RunningMeanStd")
# name: class, config, whether it is a unified checkpoint
CASES = {
    "score": (LlamaModelForScore, LlamaConfig(**COMMON, fuse_attention_qkv=True), True),
    "ppo-score": (AutoModelForScore, Qwen2Config(**COMMON, **PPO), True),
    "llama-prm": (LlamaModelForPRM, LlamaConfig(**COMMON), False),
    "mistral-prm": (MistralModelForPRM, MistralConfig(**COMMON, sliding_window=8), True),
}


def main() -> None:
    start("paddle")
    tokenizer = Tokenizer.from_file(f"{TOKENIZER}/tokenizer.json")
    eos = [tokenizer.token_to_id("<|im_end|>")]

    def encode(text: str, special: bool = False) -> list[int]:
        return tokenizer.encode(text, add_special_tokens=special).ids

    for name, (kind, config, unified) in CASES.items():
        paddle.seed(0)
        model, folder = kind(config), f"paddle/{name}"
        for weight in model.parameters():
            weight.set_value(weight + 0.25 * paddle.randn(weight.shape))
        model.eval()

        def outputs(ids: list[int]) -> np.ndarray:
            return model(paddle.to_tensor([ids])).numpy()[0].astype(float)

        if "score" in name:
            pairs = [(row["prompt"], [row["chosen"], row["rejected"]]) for row in SETS["pairs"]]
            joined = [[outputs(encode(prompt + text, True))[-1, 0] for text in texts] for prompt, texts in pairs]
            apart = [[outputs(encode(prompt, True) + encode(text, True) + eos)[-1, 0] for text in texts] for prompt, texts in pairs]
            for set_name in ("pairs", "paddle-pairs"):
                add_case(folder, set_name, joined)
                add_case(folder, set_name, apart, dict(asTrained=True))
        else:
            scores, hits = [], []
            for row in SETS["paddle-steps"]:
                # With one earlier turn, data.py puts the last question before that turn's answer.
                earlier = encode(row["src"][-1]) + encode(row["tgt"][0]) + eos if row["tgt"] else []
                ids = earlier + encode(row["src"][-1]) + encode(" ки\n".join(row["responses"]) + " ки")
                logits = outputs(ids)[np.array(ids) == encode("ки")[-1]][:, [encode(token)[-1] for token in "+-"]]
                scores.append(nn.functional.softmax(paddle.to_tensor(logits))[:, 0].tolist())
                hits += ["+-"[best] == label for best, label in zip(logits.argmax(-1), row["labels"], strict=True)]
            add_case(folder, "paddle-steps", scores, accuracy=float(np.mean(hits)))

        if unified:
            with tempfile.TemporaryDirectory() as unused:
                arguments = TrainingArguments(output_dir=unused, device="cpu", report_to=[])
                arguments.unified_checkpoint, arguments.unified_checkpoint_config = True, []
                Trainer(model=model, args=arguments).save_model(folder)
            Path(folder, "training_args.bin").unlink(missing_ok=True)
        else:
            model.save_pretrained(folder)
    tidy("paddle")


if __name__ == "__main__":
    main()
