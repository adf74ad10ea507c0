"""The PyTorch program that the commands of `check_gpu.py` run, as `use_gpu.py MODE`.

- `look` prints the GPUs that it sees, and a sum that it has computed on each.
- `hold` takes over half of its GPU's memory, so that no two fit. It adds its process id to the file of its workload's
  name, waits for the file NAME-done, and prints the same sum.
- `work` also keeps the GPU busy while it waits.
- `outgrow` goes on to fill the machine's memory, up to twice the 4 GiB that it should have requested.
"""

import json
import os
import sys
import time

import torch


def compute(device):
    ones = torch.ones(4096, 4096, device=device)
    return (ones @ ones).sum(dtype=torch.float64).item()


def look():
    devices = range(torch.cuda.device_count())
    print(json.dumps({f"GPU-{torch.cuda.get_device_properties(each).uuid}": compute(each) for each in devices}))


def hold(mode, name):
    held = [torch.ones(int(0.6 * torch.cuda.mem_get_info()[1]), dtype=torch.uint8, device=0)]
    compute(0)
    with open(name, "a") as file:
        print(os.getpid(), file=file)
    while not os.path.exists(f"{name}-done"):
        compute(0) if mode == "work" else time.sleep(0.02)
    if mode == "outgrow":
        held.append(torch.ones(8 * 2**30, dtype=torch.uint8))
    print(compute(0))


if sys.argv[1] == "look":
    look()
else:
    hold(sys.argv[1], os.environ["QUEUEING_WORKLOAD"])
