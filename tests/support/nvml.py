"""Stands in for NVIDIA's library, also in other processes. Only the C functions are replaced: `pynvml` is the real one.

A JSON file describes the GPUs, and is read at every call. Each has a `percent`, a `memory`, and perhaps `mig`,
`encoder`, `hangs`, or `allocated`, which is its memory without the driver's. A counter that it lacks is not supported.
"""

import json
import os
import time
from pathlib import Path

_NOT_SUPPORTED, _INVALID_ARGUMENT = 3, 2
_SITE = "import runpy; runpy.run_path({!r})['install']({!r})"


class Gpus:
    def __init__(self, folder, *gpus):
        self.file = folder / "gpus.json"
        (folder / "sitecustomize.py").write_text(_SITE.format(__file__, str(self.file)))
        self.environment = {"PYTHONPATH": str(folder)}
        self.set(*gpus)

    def set(self, *gpus):
        (new := self.file.with_suffix(".new")).write_text(json.dumps(gpus))
        os.replace(new, self.file)


def install(file, setattr=setattr):
    import pynvml

    def call(name, *arguments):
        gpus = json.loads(Path(file).read_text())
        if name in ("nvmlInitWithFlags", "nvmlShutdown"):
            return 0
        if name == "nvmlDeviceGetCount_v2":
            arguments[0]._obj.value = len(gpus)
            return 0
        if name == "nvmlDeviceGetHandleByIndex_v2":
            pynvml.cast(pynvml.pointer(arguments[1]._obj), pynvml.POINTER(pynvml.c_size_t))[0] = arguments[0].value + 1
            return 0 if arguments[0].value < len(gpus) else _INVALID_ARGUMENT
        gpu = gpus[pynvml.cast(arguments[0], pynvml.c_void_p).value - 1]
        if name == "nvmlDeviceGetUUID":
            return 0
        while gpu.get("hangs"):
            time.sleep(1)
        key, field = {
            "nvmlDeviceGetUtilizationRates": ("percent", "gpu"),
            "nvmlDeviceGetMemoryInfo": ("memory", "used"),
            "nvmlDeviceGetMemoryInfo_v2": ("allocated", "used"),
            "nvmlDeviceGetMigMode": ("mig", "value"),
            "nvmlDeviceGetEncoderUtilization": ("encoder", "value"),
            "nvmlDeviceGetDecoderUtilization": ("decoder", "value"),
        }[name]
        if key not in gpu:
            return _NOT_SUPPORTED
        arguments[1]._obj.__setattr__(field, gpu[key])
        return 0

    setattr(pynvml, "_LoadNvmlLibrary", lambda: None)
    setattr(pynvml, "_nvmlGetFunctionPointer", lambda name: lambda *arguments: call(name, *arguments))
