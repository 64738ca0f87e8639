"""KL of diffusion policies in float32 PyTorch, and the benchmark's runs.

It does less than DPPO's get_logprobs, which runs two networks for each actor: here each runs once, in batches.
"""

import json
import math
import sys
import time
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

# DPPO's own sizes for Hopper and for furniture assembly, all with its DDPM sampler.
POLICIES = {
    "hopper-mlp": dict(obs=11, actions=3, horizon=4, time_dim=16, mlp_dims=[512] * 3, activation_type="ReLU", residual_style=True),
    "furniture-mlp": dict(obs=58, actions=10, horizon=8, time_dim=32, mlp_dims=[1024] * 7, cond_mlp_dims=[512, 64], use_layernorm=True, residual_style=True),
    "furniture-unet": dict(obs=58, actions=10, horizon=16, diffusion_step_embed_dim=16, dim=64, dim_mults=[1, 2, 4], n_groups=8, cond_predict_scale=True),
}
# How many chains are given, and how many are sampled at each checkpoint, which is far more work.
SAMPLES = {"hopper-mlp": (2000, 2000), "furniture-mlp": (2000, 500), "furniture-unet": (1000, 200)}
STEPS, TUNED, FLOOR, BATCH = 20, 10, 0.1, 512
ITERATIONS = (100, 200, 300)


class Network:
    """Layers by their names in a state dict. With an empty one, the first pass makes the weights."""

    def __init__(self, weights: dict, prefix: str, policy: dict):
        self.weights, self.prefix, self.policy = weights, prefix, policy

    def parameters(self, name, shape, outputs):
        keys = [f"{self.prefix}.{name}.{part}" for part in ("weight", "bias")]
        if keys[0] not in self.weights:
            made = torch.ones(shape) if len(shape) == 1 else torch.randn(shape) / math.sqrt(3 * math.prod(shape[1:]))
            self.weights.update(zip(keys, (made, 0.01 * torch.randn(outputs))))
        return [self.weights[key] for key in keys]

    def linear(self, name, x, size):
        return F.linear(x, *self.parameters(name, (size, x.shape[1]), size))

    def conv(self, name, x, size, kernel, stride=1):
        return F.conv1d(x, *self.parameters(name, (size, x.shape[1], kernel), size), stride, kernel // 2)

    def time(self, name, t, size, hidden):
        angles = t[:, None] * torch.exp(torch.arange(size // 2) * -math.log(10000) / (size // 2 - 1))
        return self.linear(f"{name}.3", F.mish(self.linear(f"{name}.1", torch.cat([angles.sin(), angles.cos()], 1), hidden)), size)

    def residual(self, name, x, sizes, outputs, activate, norm=False):
        x, blocks = self.linear(f"{name}.layers.0", x, sizes[0]), len(sizes) // 2
        for block in range(1, blocks + 1):
            y = x
            for half in (1, 2):
                if norm:
                    y = F.layer_norm(y, sizes[:1], *self.parameters(f"{name}.layers.{block}.norm{half}", sizes[:1], sizes[0]), 1e-6)
                y = self.linear(f"{name}.layers.{block}.l{half}", activate(y), sizes[0])
            x = x + y
        return self.linear(f"{name}.layers.{blocks + 1}", x, outputs)

    def mlp(self, x, t, state):
        policy = self.policy
        activate = F.relu if policy.get("activation_type") == "ReLU" else F.mish
        for index, size in enumerate(policy.get("cond_mlp_dims", [])):
            state = self.linear(f"cond_mlp.moduleList.{index}.linear_1", activate(state) if index else state, size)
        joined = torch.cat([x.flatten(1), self.time("time_embedding", t, policy["time_dim"], 2 * policy["time_dim"]), state], 1)
        return self.residual("mlp_mean", joined, policy["mlp_dims"], x[0].numel(), activate, policy.get("use_layernorm")).view_as(x)

    def conv_block(self, name, x, size):
        return F.mish(F.group_norm(self.conv(f"{name}.block.0", x, size, 5), self.policy["n_groups"], *self.parameters(f"{name}.block.2", (size,), size)))

    def two_blocks(self, name, x, size, condition):
        for block in (f"{name}.0", f"{name}.1"):
            film = condition
            for layer in (0, 2, 4):
                film = self.linear(f"{block}.cond_encoder.{layer}", F.mish(film) if layer else film, 2 * size)
            y = self.conv_block(f"{block}.blocks.0", x, size) * film[:, :size, None] + film[:, size:, None]
            x = self.conv_block(f"{block}.blocks.1", y, size) + (x if x.shape[1] == size else self.conv(f"{block}.residual_conv", x, size, 1))
        return x

    def unet(self, x, t, state):
        policy, size = self.policy, self.policy["diffusion_step_embed_dim"]
        condition = torch.cat([self.time("time_mlp", t, size, 4 * size), state], 1)
        widths, skips, x = [policy["dim"] * each for each in policy["dim_mults"]], [], x.transpose(1, 2)
        for level, width in enumerate(widths):
            skips.append(x := self.two_blocks(f"down_modules.{level}", x, width, condition))
            if level < len(widths) - 1:
                x = self.conv(f"down_modules.{level}.2.conv", x, width, 3, 2)
        x = self.two_blocks("mid_modules", x, widths[-1], condition)
        for level, width in enumerate(reversed(widths[:-1])):
            x = self.two_blocks(f"up_modules.{level}", torch.cat([x, skips.pop()], 1), width, condition)
            x = F.conv_transpose1d(x, *self.parameters(f"up_modules.{level}.2.conv", (width, width, 4), width), 2, 1)
        return self.conv("final_conv.1", self.conv_block("final_conv.0", x, widths[0]), policy["actions"], 1).transpose(1, 2)

    def value(self, state):
        return self.residual("Q1", state, [256] * 3, 1, F.mish)

    def mean(self, x, step, state):
        noise = (self.unet if "dim" in self.policy else self.mlp)(x, torch.full((len(x),), float(step)), state)
        kept, before = KEPT[step + 1], KEPT[step]
        denoised = ((x - (1 - kept) ** 0.5 * noise) / kept**0.5).clamp(-1, 1)
        return (BETAS[step] * before**0.5 * denoised + (1 - before) * (1 - BETAS[step]) ** 0.5 * x) / (1 - kept)


CURVE = np.cos((np.linspace(0, 1, STEPS + 1) + 0.008) / 1.008 * np.pi / 2) ** 2
BETAS = np.minimum(1 - CURVE[1:] / CURVE[:-1], 0.999)
KEPT = np.cumprod([1, *(1 - BETAS)])
STDS = np.maximum(np.sqrt(BETAS * (1 - KEPT[:-1]) / (1 - KEPT[1:])), FLOOR)


def score_batch(weights, policy, state, chains):
    frozen, tuned = (Network(weights, prefix, policy) for prefix in ("actor", "actor_ft"))
    x = torch.randn(len(state), policy["horizon"], policy["actions"]) if chains is None else chains[:, 0]
    kl, k1, visited = 0, 0, []
    for step in reversed(range(STEPS if chains is None else TUNED)):
        base = frozen.mean(x, step, state)
        mean = tuned.mean(x, step, state) if step < TUNED else base
        visited.append(x)
        x = mean + STDS[step] * torch.randn_like(x).clamp(-3, 3) if chains is None else chains[:, TUNED - step]
        kl += ((mean - base) ** 2).sum((1, 2)) / (2 * STDS[step] ** 2)
        k1 += ((x - base) ** 2 - (x - mean) ** 2).sum((1, 2)) / (2 * STDS[step] ** 2)
    return kl, k1, Network(weights, "critic", policy).value(state), [*visited[-TUNED:], x]


def score(run: Path, file: Path, checkpoints: list[str]) -> list[list[float]]:
    with np.load(file) as arrays:
        states = torch.from_numpy(arrays["obs"]).flatten(1).split(BATCH)
        chains = torch.from_numpy(arrays["chains"]).split(BATCH) if "chains" in arrays else [None] * len(states)
    results = []
    for checkpoint in checkpoints:
        weights = torch.load(checkpoint, weights_only=True)["model"]
        results.append(torch.cat([score_batch(weights, POLICIES[run.name], *batch)[0] for batch in zip(states, chains)]).tolist())
    return results


def make(run: Path):
    torch.manual_seed(0)
    policy, weights = POLICIES[run.name], {}
    given, sampled = SAMPLES[run.name]
    obs = torch.rand(given, 1, policy["obs"]) * 2 - 1
    score_batch(weights, policy, obs[:1, 0], None)
    for folder in ("checkpoint", ".hydra"):
        (run / folder).mkdir(parents=True, exist_ok=True)
    for itr in ITERATIONS:
        for name in [name for name in weights if name.startswith("actor.")]:
            weights[name.replace("actor.", "actor_ft.")] = weights[name] + 1e-5 * itr * torch.randn_like(weights[name])
        torch.save({"itr": itr, "model": weights}, run / f"checkpoint/state_{itr}.pt")
    actor = {key: value for key, value in policy.items() if key not in ("obs", "actions", "horizon")}
    model = dict(
        _target_="model.diffusion.diffusion_ppo.PPODiffusion",
        actor=dict(_target_="Unet1D" if "dim" in policy else "DiffusionMLP", cond_dim=policy["obs"], **actor),
        critic=dict(_target_="CriticObs", mlp_dims=[256] * 3, residual_style=True),
        obs_dim=policy["obs"],
        action_dim=policy["actions"],
        horizon_steps=policy["horizon"],
        denoising_steps=STEPS,
        ft_denoising_steps=TUNED,
        randn_clip_value=3,
    )
    (run / ".hydra/config.yaml").write_text(json.dumps({"model": model}))
    np.savez(run / "states.npz", obs=obs[:sampled].numpy())
    np.savez(run / "chains.npz", obs=obs.numpy(), chains=torch.stack(score_batch(weights, policy, obs[:, 0], None)[3], 1).numpy())


if __name__ == "__main__":
    started = time.perf_counter()
    with torch.no_grad():
        if len(sys.argv) == 2:
            make(Path(sys.argv[1]))
        else:
            kl = score(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
            print(json.dumps({"kl": kl, "seconds": time.perf_counter() - started}))
