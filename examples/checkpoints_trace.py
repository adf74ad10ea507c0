"""Prints a month of work for checkpoints.yaml: long training that saves now and then, and urgent jobs between."""

import json
import sys
from random import Random

HOUR, MONTH = 3600, 30 * 86400
random = Random(int(sys.argv[1]) if len(sys.argv) > 1 else 1)


def job(kind: str, hours: float, **more: int) -> str:
    times = {"submitTime": round(random.uniform(0, MONTH)), "runSeconds": round(hours * HOUR)}
    return json.dumps({"class": kind, "queue": "training", "requests": {"nvidia.com/gpu": 2}, **times, **more})


for _ in range(400):
    print(job("training", random.uniform(8, 36), checkpointSeconds=random.choice([1, 2, 4]) * HOUR))
for _ in range(1000):
    print(job("urgent", random.uniform(0.25, 1), priority=1, count=random.randint(1, 3)))
