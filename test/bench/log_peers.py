"""Writes the log benchmark's event and JSON Lines files, and times the usual Python readers on them."""

import json
import random
import sys
import time
from pathlib import Path

import pandas
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

KEYS = ["reward", "kl", "loss", "entropy", *(f"rewards/function_{index}/mean" for index in range(16))]


def write(folder: Path) -> None:
    random.seed(0)
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "events.out.tfevents.0.bench", "wb") as file:
        writer = RecordWriter(file)
        writer.write(Event(wall_time=1.0, file_version="brain.Event:2").SerializeToString())
        for step in range(25_000):
            for key in KEYS:
                summary = Summary(value=[Summary.Value(tag=f"train/{key}", simple_value=random.random())])
                writer.write(Event(wall_time=1.0 + step, step=step, summary=summary).SerializeToString())
    with open(folder / "metrics.jsonl", "w") as file:
        for step in range(200_000):
            print(json.dumps({"step": step, **{key: random.random() for key in KEYS}}), file=file)


def read(file: Path) -> None:
    started = time.perf_counter()
    if file.suffix == ".jsonl":
        values = pandas.read_json(file, lines=True).drop(columns="step").size
    else:
        events = EventAccumulator(str(file), size_guidance={"scalars": 0}).Reload()
        values = sum(len(events.Scalars(tag)) for tag in events.Tags()["scalars"])
    print(json.dumps({"seconds": time.perf_counter() - started, "values": values}))


if __name__ == "__main__":
    {"write": write, "read": read}[sys.argv[1]](Path(sys.argv[2]))
