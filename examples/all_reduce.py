"""A small distributed job for `torchrun`: every process adds its number to a sum that all of them get."""

import os

import torch
from torch import distributed

distributed.init_process_group("gloo")
rank, processes = distributed.get_rank(), distributed.get_world_size()
total = torch.tensor([rank + 1])
distributed.all_reduce(total)
print(f"rank {rank} of {processes} on {os.environ['QUEUEING_NODE']}: the sum is {total.item()}")
distributed.destroy_process_group()
