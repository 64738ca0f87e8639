"""Regenerate test/fixtures/logs/structured with the real writers.

    pip install -r test/tools/requirements.txt tensorboard tensorboardX wandb mlflow-skinny \
        stable-baselines3 lightning-fabric
    python test/tools/make_structured_logs.py

expected.json gives each file's points as {key: [[step, value], ...]}. They are the values that the writer was
given, or that TensorBoard's own reader finds. Nothing is sent anywhere: W&B runs offline.
"""

import json
import math
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

HOST = socket.gethostname()
socket.gethostname = lambda: "host"
os.environ |= {
    "OMP_NUM_THREADS": "1",
    "HF_HUB_OFFLINE": "1",
    "PYTHONWARNINGS": "ignore",
    "PYTHONUNBUFFERED": "1",
    "LOGNAME": "someone",
    "MLFLOW_ALLOW_FILE_STORE": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_TRACKING_URI": "mlruns",
    "WANDB_MODE": "offline",
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_DISABLE_GIT": "true",
    "WANDB_HOST": "host",
    "WANDB_USERNAME": "someone",
    "WANDB_X_DISABLE_META": "true",
    "WANDB_X_DISABLE_STATS": "true",
    "WANDB_X_DISABLE_MACHINE_INFO": "true",
    "WANDB_X_SAVE_REQUIREMENTS": "false",
}

import mlflow
import numpy as np
import pandas as pd
import tensorboardX
import torch
import wandb
from lightning_fabric.loggers import CSVLogger
from stable_baselines3 import PPO
from stable_baselines3.common.logger import KVWriter, configure
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.compat.proto import event_pb2, summary_pb2, tensor_pb2, types_pb2
from tensorboard.summary import Writer
from tensorboard.summary.writer.event_file_writer import EventFileWriter
from tensorboard.util.tensor_util import make_tensor_proto
from torch.utils.tensorboard import SummaryWriter

TOOLS = Path(__file__).resolve().parent
FIXTURES = TOOLS.parent / "fixtures" / "logs" / "structured"
WRITERS = "transformers torch tensorboard tensorboardX wandb mlflow-skinny stable-baselines3 lightning-fabric pandas"
WANDB_BLOCK = 32768
AWKWARD = [0.1, -2.5e-7, math.nan, math.inf, -math.inf, 12345.678]

Row = tuple[int, dict[str, float]]
Points = dict[str, list[tuple[int, float | str]]]
Expected = dict[Path, Points]


def points_of(rows: Iterable[Row]) -> Points:
    points: dict[str, dict[int, float | str]] = {}
    for step, values in rows:
        for key, value in values.items():
            number = float(value)
            points.setdefault(key, {})[int(step)] = number if math.isfinite(number) else json.dumps(number)
    return {key: list(by_step.items()) for key, by_step in points.items()}


def only(folder: str, pattern: str) -> Path:
    (file,) = Path(folder).glob(pattern)
    return file


def tensorboard_points(file: Path) -> Points:
    events = EventAccumulator(str(file), size_guidance={"scalars": 0}).Reload()
    return points_of((one.step, {tag: one.value}) for tag in events.Tags()["scalars"] for one in events.Scalars(tag))


def hugging_face() -> Expected:
    folder = Path("hf-run")
    folder.mkdir()
    with (folder / "train.log").open("wb") as log:
        command = [sys.executable, TOOLS / "make_structured_logs_hf.py"]
        if subprocess.run(command, cwd=folder, stdout=log, stderr=log).returncode != 0:
            sys.exit((folder / "train.log").read_text(encoding="utf-8"))
    state = folder / "trainer_state.json"
    rows = [(row.pop("step"), row) for row in json.loads(state.read_text())["log_history"]]
    points = points_of(rows)
    events = only("hf-run", "runs/*/events.*")
    metrics = only("hf-run", "mlruns/*/*/metrics")
    # The closing row's own values go to W&B's summary, not to its history.
    history = {
        key.replace("eval_", "eval/", 1) if key.startswith("eval_") else f"train/{key}": values
        for key, values in points.items()
        if not key.startswith(("train_", "total_flos"))
    }
    return {
        state: points,
        events: tensorboard_points(events),
        only("hf-run", "wandb/offline-*/*.wandb"): history,
    } | {metrics / key: {key: values} for key, values in points.items()}


def stable_baselines() -> Expected:
    rows: list[Row] = []

    class Recorder(KVWriter):
        def write(self, key_values: dict[str, float], key_excluded: object, step: int = 0) -> None:
            # As text, a float32 has only the digits that it needs.
            rows.append((step, {key: float(str(value)) for key, value in key_values.items()}))

    logger = configure("sb3", ["csv", "json", "tensorboard"])
    logger.output_formats.insert(0, Recorder())
    model = PPO("MlpPolicy", "CartPole-v1", n_steps=64, batch_size=64, n_epochs=1, seed=0, device="cpu")
    model.set_logger(logger)
    model.learn(320)
    for output in logger.output_formats[1:]:
        output.close()
    points = points_of(rows)
    del points["time/total_timesteps"]
    table = pd.read_json("sb3/progress.json", lines=True, precise_float=True)
    json_rows = ((step, row.dropna().to_dict()) for step, row in table.set_index("time/total_timesteps").iterrows())
    events = only("sb3", "events.*")
    return {
        Path("sb3/progress.csv"): points,
        Path("sb3/progress.json"): points_of(json_rows),
        events: tensorboard_points(events),
    }


def event_files() -> Expected:
    rows: list[Row] = [(step * 2**30, {"reward/π": value}) for step, value in enumerate(AWKWARD)]
    singles = [(step, {key: np.float32(value) for key, value in values.items()}) for step, values in rows]
    doubles = [(step, {"double": values["reward/π"]}) for step, values in rows]

    with SummaryWriter("tensorboard/torch") as writer:
        writer.add_text("notes", "0.5", 0)
        writer.add_histogram("weights", torch.arange(4.0), 0, bins=2)
        writer.add_tensor("one-element", torch.tensor([3.0]), 0)
        writer.add_hparams({"lr": 0.1}, {}, run_name=".")
        for step, values in rows:
            writer.add_scalar("reward/π", values["reward/π"], step, new_style=True)
            writer.add_scalar("double", values["reward/π"], step, new_style=True, double_precision=True)
    values_file, hparams_file = sorted(Path("tensorboard/torch").glob("events.*"))

    with tensorboardX.SummaryWriter("tensorboard/x") as writer:
        for step, values in rows:
            writer.add_scalar("reward/π", values["reward/π"], step)

    own = Writer("tensorboard/own")
    for step, values in rows:
        own.add_scalar("reward/π", values["reward/π"], step)
    own.close()

    tensors = {name: make_tensor_proto(np.array(-3, name)) for name in ["int32", "int64", "float32", "float64"]}
    for name in ["float16", "float32", "float64", "int64"]:
        dtype = {"float16": types_pb2.DT_HALF}.get(name) or tensors[name].dtype
        tensors[f"raw-{name}"] = tensor_pb2.TensorProto(dtype=dtype, tensor_content=np.array(-3, name).tobytes())
    for dtype, name in [(types_pb2.DT_HALF, "float16"), (types_pb2.DT_BFLOAT16, "bfloat16")]:
        bits = torch.tensor(-3, dtype=getattr(torch, name)).view(torch.uint16).item()
        tensors[name] = tensor_pb2.TensorProto(dtype=dtype, half_val=[bits])
    scalars = points_of([(-1, dict.fromkeys(tensors, -3))])
    tensors |= {"pair": make_tensor_proto(np.ones(2, "float32")), "text": make_tensor_proto("1")}
    summary = summary_pb2.Summary(value=[{"tag": tag, "tensor": tensor} for tag, tensor in tensors.items()])
    raw = EventFileWriter("tensorboard/tensors")
    raw.add_event(event_pb2.Event(step=-1, summary=summary))
    raw.close()

    return {
        values_file: points_of(singles + doubles),
        hparams_file: {},
        only("tensorboard/x", "events.*"): tensorboard_points(only("tensorboard/x", "events.*")),
        only("tensorboard/own", "events.*"): points_of(singles),
        only("tensorboard/tensors", "events.*"): scalars,
    }


def wandb_files() -> Expected:
    Path("wandb-runs").mkdir()
    settings = wandb.Settings(console="off", silent=True)

    run = wandb.init(id="passed-step", dir="wandb-runs", settings=settings, notes="someone@example.com")
    run.define_metric("text", summary="none")
    passed = [(step * 5, {"critic/score/mean": value, "timing_s/step": 7}) for step, value in enumerate(AWKWARD)]
    for step, values in passed:
        # The long text makes one record span three blocks.
        other = {"text": "x" * (2 * WANDB_BLOCK if step == 10 else 1), "histogram": wandb.Histogram([1, 2], num_bins=2)}
        run.log(values | other | {"nested": {"kl": step}, "done": True}, step=step)
    run.log({"page": wandb.Html("<p>1</p>")}, step=30)
    run.finish(exit_code=1)

    run = wandb.init(id="two-counters", dir="wandb-runs", settings=settings)
    run.define_metric("train/*", step_metric="train/step")
    run.define_metric("rollout/*", step_metric="rollout/step")
    counted: list[Row] = []
    for step in range(6):
        if step % 2 == 0:
            counted.append((step // 2, {"rollout/raw_reward": step / 8}))
            run.log(counted[-1][1] | {"rollout/step": step // 2})
        counted.append((step, {"train/loss": 1 / (step + 1)}))
        run.log(counted[-1][1] | {"train/step": step})
    run.finish()
    wandb.teardown()

    Path("wandb").mkdir()
    files = [Path(shutil.move(file, "wandb")) for file in sorted(Path("wandb-runs").glob("wandb/offline-*/*.wandb"))]
    shutil.rmtree("wandb-runs")
    passed_file, counted_file = sorted(files)
    nested = [(step, {"nested.kl": step}) for step, _ in passed]
    return {passed_file: points_of(passed + nested), counted_file: points_of(counted)}


def mlflow_store() -> Expected:
    stepped = [(step * 10, {"critic/score/mean": value, "metrics/top 1": step}) for step, value in enumerate(AWKWARD)]
    with mlflow.start_run():
        for step, values in stepped:
            mlflow.log_metrics(values, step=step)
        for value in [3, 2, 2]:
            mlflow.log_metric("stepless", value)
    metrics = only("mlruns", "*/*/metrics")
    points = points_of(stepped + [(step, {"stepless": value}) for step, value in enumerate([3, 2, 2])])
    return {metrics / key: {key: values} for key, values in points.items()}


def lightning() -> Expected:
    logger = CSVLogger(".", flush_logs_every_n_steps=1)
    rows: list[Row] = [(step * 50, {"train_loss": value, "epoch": step // 2}) for step, value in enumerate(AWKWARD)]
    rows.insert(3, (100, {"val_loss": 0.25, "epoch": 1}))
    for step, values in rows:
        logger.log_metrics(dict(values), step)
    logger.finalize("success")
    return {only("lightning_logs", "*/metrics.csv"): points_of(rows)}


def pandas_tables() -> Expected:
    rows: list[Row] = [(step * 1000, {"reward, mean": step * 1.125, "kl": 2.5e-7 * 2**step}) for step in range(1, 5)]
    table = pd.DataFrame([{"Step": step, "note": 'a "b";\nc'} | values for step, values in rows])
    folder = Path("pandas")
    folder.mkdir()
    table.to_csv(folder / "indexed.csv")
    table.to_csv(folder / "semicolons.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig")
    table.to_csv(folder / "utf-16.tsv", index=False, sep="\t", encoding="utf-16", lineterminator="\r\n")
    table.to_csv(folder / "quoted.csv", index=False, decimal=",", quoting=1)
    table.drop(columns="note").melt("Step", var_name="tag").to_csv(folder / "long.csv", index=False)
    table.to_json(folder / "records.json", orient="records")
    table.to_json(folder / "columns.json", indent=1)
    table.to_json(folder / "lines.jsonl", orient="records", lines=True)
    return dict.fromkeys(sorted(folder.iterdir()), points_of(rows))


def without(data: bytes, private: list[str]) -> bytes:
    """Keeps every length, so that binary records stay valid."""
    for text in private:
        data = data.replace(text.encode(), b"x" * len(text))
    return data


def scrub_wandb(data: bytes, private: list[str]) -> bytes:
    clean = bytearray(without(data, private))
    at = 7
    while at + 7 <= len(clean):
        room = WANDB_BLOCK - at % WANDB_BLOCK
        size = room if room < 7 else 7 + struct.unpack_from("<H", clean, at + 4)[0]
        if room >= 7:
            struct.pack_into("<I", clean, at, zlib.crc32(clean[at + 6 : at + size]))
        at += size
    return bytes(clean)


def tidy(scratch: Path) -> None:
    """Drops what no test reads, and this machine's paths and name."""
    for pattern in ["**/.trash", "**/mlruns/models", "hf-run/wandb/offline-*/logs", "hf-run/wandb/offline-*/tmp"]:
        for folder in list(scratch.glob(pattern)):
            shutil.rmtree(folder)
    for file in [*scratch.glob("hf-run/wandb/debug*"), *scratch.glob("hf-run/mlruns/*/*/params/*")]:
        if file.name not in ["learning_rate", "max_steps"]:
            file.unlink()
    private = [str(scratch), str(TOOLS), sys.prefix, str(Path.home()) + "/", HOST]
    for file in scratch.rglob("*"):
        if file.is_file() and "tfevents" not in file.name:
            file.write_bytes((scrub_wandb if file.suffix == ".wandb" else without)(file.read_bytes(), private))


def main() -> None:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        os.chdir(scratch)
        expected: Expected = {}
        for make in [hugging_face, stable_baselines, event_files, wandb_files, mlflow_store, lightning, pandas_tables]:
            expected |= make()
        tidy(scratch)
        writers = {name: version(name) for name in WRITERS.split()}
        files = {file.as_posix(): points for file, points in expected.items()}
        Path("expected.json").write_text(json.dumps({"writers": writers, "files": files}) + "\n")
        os.chdir(TOOLS)
        shutil.rmtree(FIXTURES, ignore_errors=True)
        shutil.copytree(scratch, FIXTURES, symlinks=True)
        FIXTURES.chmod(0o755)


if __name__ == "__main__":
    main()
