"""Writes test/fixtures/layouts/fsdp and zero, from several processes on the CPU. Needs deepspeed.

Run layout_models.py first, for the bases. The files are saved with the calls that verl and OpenRLHF make.
"""

import dataclasses
import json
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import torch
import torch.distributed as dist
from layout_models import add_case, load, shake, start, tidy
from peft import LoraConfig, get_peft_model
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel as FSDP
from torch.distributed.fsdp import ShardingStrategy, StateDictType, fully_shard
from torch.distributed.fsdp.wrap import ModuleWrapPolicy
from torch.distributed.tensor import Shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

LORA = dict(r=3, lora_alpha=5, target_modules=["q_proj", "down_proj"], task_type="CAUSAL_LM")


def tuned(base: str, lora: bool = False) -> torch.nn.Module:
    """The same in every process."""
    torch.manual_seed(1)
    model = load(f"bases/{base}")
    return shake(get_peft_model(model, LoraConfig(**LORA)) if lora else model, 0.03)


def layers_of(model: torch.nn.Module) -> list[torch.nn.Module]:
    return [module for module in model.modules() if type(module).__name__.endswith("DecoderLayer")]


def fsdp1(model, mesh_shape=None, **options):
    mesh = mesh_shape and init_device_mesh("cpu", mesh_shape, mesh_dim_names=("ddp", "fsdp")[-len(mesh_shape) :])
    policy = ModuleWrapPolicy({type(layers_of(model)[0])})
    model = FSDP(model, device_id=torch.device("cpu"), device_mesh=mesh, auto_wrap_policy=policy, **options)
    FSDP.set_state_dict_type(model, StateDictType.SHARDED_STATE_DICT)
    return model


def fsdp2(model, mesh=None, **options):
    for module in [*layers_of(model), model]:
        fully_shard(module, mesh=mesh or init_device_mesh("cpu", (dist.get_world_size(),), mesh_dim_names=("fsdp",)), **options)
    return model


def fsdp2_with_tensor_parallel(model):
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("fsdp", "tp"))
    for layer in layers_of(model):
        parallelize_module(layer.mlp, mesh["tp"], {"gate_proj": ColwiseParallel(), "up_proj": ColwiseParallel(), "down_proj": RowwiseParallel()})
    return fsdp2(model, mesh["fsdp"])


# name: processes, base, LoRA, how the model is sharded
FSDP_CASES = {
    "sharded-tensor": (3, "llama", False, fsdp1),
    "fsdp1": (3, "qwen2", False, partial(fsdp1, mesh_shape=(3,))),
    "hybrid": (4, "qwen2", False, partial(fsdp1, mesh_shape=(2, 2), sharding_strategy=ShardingStrategy.HYBRID_SHARD)),
    "fsdp2-lora": (4, "qwen2", True, fsdp2),
    "columns": (2, "llama", False, partial(fsdp2, shard_placement_fn=lambda weight: Shard(weight.ndim - 1))),
    "tensor-parallel": (4, "llama", False, fsdp2_with_tensor_parallel),
}


def save_fsdp(name: str) -> None:
    world, base, lora, shard = FSDP_CASES[name]
    actor = Path(f"fsdp/{name}/global_step_7/actor")
    actor.mkdir(parents=True, exist_ok=True)
    torch.save(shard(tuned(base, lora)).state_dict(), actor / f"model_world_size_{world}_rank_{dist.get_rank()}.pt")
    if dist.get_rank() > 0:
        return
    model = tuned(base, lora)
    model.config.save_pretrained(actor / "huggingface")
    if lora:
        model.save_pretrained(actor / "lora_adapter")
        settings = dataclasses.asdict(model.peft_config["default"])
        (actor / "lora_adapter/adapter_config.json").write_text(json.dumps(settings, default=sorted, indent=4))
    add_case(str(actor.parent), model, f"bases/{base}")


# name: processes, base, LoRA, stage
ZERO_CASES = {
    "stage-1": (2, "llama", False, 1),
    "stage-2": (3, "qwen2", False, 2),
    "stage-3": (3, "qwen2", False, 3),
    "stage-2-lora": (2, "llama", True, 2),
    "stage-3-lora": (3, "qwen2", True, 3),
}


def save_zero(name: str) -> None:
    import deepspeed
    from deepspeed.utils.zero_to_fp32 import get_fp32_state_dict_from_zero_checkpoint

    _, base, lora, stage = ZERO_CASES[name]
    model = tuned(base, lora).train()
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    groups = [{"params": chosen} for axes in (2, 1) if (chosen := [weight for weight in trained if weight.ndim == axes])]
    config = {"train_micro_batch_size_per_gpu": 1, "bf16": {"enabled": True}, "zero_optimization": {"stage": stage, "sub_group_size": 700, "reduce_bucket_size": 10000}}
    engine, *_ = deepspeed.initialize(model=model, optimizer=torch.optim.AdamW(groups, lr=0.003), config=config)
    ids = torch.arange(2, 20)[None] + dist.get_rank()
    engine.backward(engine(ids, labels=ids).loss)
    engine.step()
    engine.save_checkpoint(f"zero/{name}/_actor", tag="global_step4", client_state={"consumed_samples": 8})
    if dist.get_rank() > 0:
        return
    expected = tuned(base, lora)
    expected.load_state_dict(get_fp32_state_dict_from_zero_checkpoint(f"zero/{name}/_actor"))
    (expected.peft_config["default"] if lora else expected.config).save_pretrained(f"zero/{name}/global_step4_hf")
    add_case(f"zero/{name}/_actor/global_step4", expected, f"bases/{base}")


def in_process(rank: int, world: int, store: str, jobs: list) -> None:
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(world))
    os.environ.update(GLOO_SOCKET_IFNAME="lo", DS_ACCELERATOR="cpu", TORCHDYNAMO_DISABLE="1")
    torch.set_num_threads(1)
    start()
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=world)
    for job in jobs:
        job()
        dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    for group, cases, save in (("fsdp", FSDP_CASES, save_fsdp), ("zero", ZERO_CASES, save_zero)):
        if group not in (sys.argv[1:] or [group]):
            continue
        start(group)
        for world in sorted({case[0] for case in cases.values()}):
            jobs = [partial(save, name) for name, case in cases.items() if case[0] == world]
            with tempfile.TemporaryDirectory() as meeting:
                torch.multiprocessing.spawn(in_process, (world, f"{meeting}/store", jobs), nprocs=world)
        tidy(group)
