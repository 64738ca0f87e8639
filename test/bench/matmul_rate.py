"""The best float32 matrix-multiply rate that PyTorch and NumPy reach, in FLOP/s: matmul_rate.py DEVICE"""

import json
import sys
import time

import torch
import torch.nn.functional as F
from kl_peers import one_dnn_linear

SPELL_SECONDS = 0.5


def rate(product, flops: int) -> float:
    """The best of three spells, so that it is a rate that can be kept up."""
    product()
    best = 0.0
    for _ in range(3):
        started, count = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - started) < SPELL_SECONDS:
            float(product()[0, 0])
            count += 1
        best = max(best, count * flops / elapsed)
    return best


def rates_at(rows: int, inputs: int, outputs: int, device: str) -> dict[str, float]:
    states, weight = torch.randn(rows, inputs, device=device), torch.randn(outputs, inputs, device=device)
    products = {"PyTorch": lambda: F.linear(states, weight)}
    if device == "cpu":
        products["NumPy"] = lambda: states.numpy() @ weight.numpy().T
        if torch.backends.mkldnn.is_available():
            products["oneDNN"] = lambda: one_dnn_linear(states, weight)
    return {name: rate(product, 2 * rows * inputs * outputs) for name, product in products.items()}


if __name__ == "__main__":
    on_gpu = sys.argv[1] != "cpu" and torch.cuda.is_available()
    shapes = [(8192, 8192, 8192)] if on_gpu else [(512, 896, 4864), (2048, 2048, 2048)]
    measured = [rates_at(*shape, "cuda" if on_gpu else "cpu") for shape in shapes]
    print(json.dumps({name: max(each[name] for each in measured) for name in measured[0]}))
