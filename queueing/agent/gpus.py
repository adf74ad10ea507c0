"""Finds the usable NVIDIA GPUs through NVIDIA's own library.

The agent runs this as a program, because the library is large and hangs when the driver does.
"""

import json
import os
from contextlib import suppress

import pynvml


def find() -> tuple[list[str], list[str]]:
    """Returns their indexes, and warnings. It heeds CUDA_VISIBLE_DEVICES, which the library does not."""
    try:
        pynvml.nvmlInit()
    except (pynvml.NVMLError_LibraryNotFound, pynvml.NVMLError_DriverNotLoaded):
        return [], []
    except pynvml.NVMLError as error:
        return [], [f"The agent offers no GPUs, because NVIDIA's library says: {error}"]
    found, warnings = [], []
    for index in range(pynvml.nvmlDeviceGetCount()):
        try:
            handle = pynvml.nvmlDeviceGetHandleByIndex(index)
            uuid = pynvml.nvmlDeviceGetUUID(handle)
        except pynvml.NVMLError as error:
            warnings.append(f"GPU {index} is left out, because NVIDIA's library says: {error}")
            continue
        if is_partitioned(handle):
            warnings.append(f"GPU {index} is left out, because it is split into MIG devices.")
        elif _is_visible(index, uuid):
            found.append(str(index))
    pynvml.nvmlShutdown()
    return found, warnings


def is_partitioned(handle: object) -> bool:
    with suppress(pynvml.NVMLError):  # Most GPUs have no such mode.
        return bool(pynvml.nvmlDeviceGetMigMode(handle)[0] == pynvml.NVML_DEVICE_MIG_ENABLE)
    return False


def _is_visible(index: int, uuid: str) -> bool:
    words = map(str.strip, os.environ.get("CUDA_VISIBLE_DEVICES", str(index)).split(","))
    return any(word == str(index) or (word.startswith("GPU-") and uuid.startswith(word)) for word in words)


if __name__ == "__main__":
    print(json.dumps(find()))
