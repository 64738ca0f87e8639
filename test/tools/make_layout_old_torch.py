"""Adds shards from an older PyTorch, which pickles DTensor in another way, to test/fixtures/layouts/fsdp.

Run it after make_layout_shards.py. Its argument is a second Python that has torch 2.6 and needs nothing else.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

WORLD = 4
STEP = "fsdp/torch-2.6/global_step_7"


def save_rank(rank: int, scratch: str) -> None:
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard
    from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

    torch.distributed.init_process_group("gloo", init_method=f"file://{scratch}/store", rank=rank, world_size=WORLD)
    # Only the names and shapes of the modules matter, since nothing is run.
    model = torch.nn.Module()
    for name, weight in torch.load(f"{scratch}/state.pt").items():
        module = model
        for part in name.split(".")[:-1]:
            if not hasattr(module, part):
                module.add_module(part, torch.nn.Linear(1, 1, bias=False) if part.endswith("_proj") else torch.nn.Module())
            module = getattr(module, part)
        module.weight = torch.nn.Parameter(weight)
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("fsdp", "tp"))
    parallelize_module(model.get_submodule("model.layers.0.self_attn"), mesh["tp"], {"q_proj": ColwiseParallel(), "o_proj": RowwiseParallel()})
    torch.save(fully_shard(model, mesh=mesh["fsdp"]).state_dict(), f"{STEP}/actor/model_world_size_{WORLD}_rank_{rank}.pt")


def main(old_python: str) -> None:
    from layout_models import add_case, load, shake, start

    script = Path(__file__).resolve()
    start()
    model = shake(load("bases/llama"), 0.03)
    model.config.save_pretrained(f"{STEP}/actor/huggingface")
    with tempfile.TemporaryDirectory() as scratch:
        torch.save(model.state_dict(), f"{scratch}/state.pt")
        subprocess.run([old_python, script, "--old", scratch], env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"}, check=True)
    add_case(STEP, model, "bases/llama")


if __name__ == "__main__":
    torch.multiprocessing.spawn(save_rank, (sys.argv[2],), nprocs=WORLD) if sys.argv[1] == "--old" else main(sys.argv[1])
