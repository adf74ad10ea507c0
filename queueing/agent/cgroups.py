"""Limits and counts a pod's CPU and memory with cgroups, version 1 or 2. It imports only the standard library."""

import os
from contextlib import suppress
from typing import NamedTuple

_CONTROLLERS = ("cpu", "memory")
_PERIOD_MICROSECONDS, _LEAST_QUOTA_MICROSECONDS = 100_000, 1000
_SPARE = "spare-"


class Parents(NamedTuple):
    """The folders in which an agent makes its pods' groups. Under version 2, they are the same."""

    cpu: str
    memory: str

    @property
    def is_unified(self) -> bool:
        return self.cpu == self.memory and os.path.exists(f"{self.cpu}/cgroup.controllers")


def prepare(name: str, proc: str = "/proc/self") -> Parents:
    """Makes the agent's own folders. Raises OSError if it may not."""
    mounts = [line.split() for line in _read(f"{proc}/mountinfo").splitlines()]
    own = {
        controller: path
        for _, controllers, path in (line.split(":", 2) for line in _read(f"{proc}/cgroup").splitlines())
        for controller in controllers.split(",")
    }
    folders = {
        # In a container, the mount's root is already a part of the path.
        controller: os.path.normpath(f"{point}/{os.path.relpath(own[controller], root)}/{name}")
        for *_, root, point in (each[:5] for each in mounts)
        for controller in _CONTROLLERS
        if controller in own and _is_mounted_at(mounts, point, controller)
    }
    if len(folders) == len(_CONTROLLERS):
        for folder in folders.values():
            os.makedirs(folder, exist_ok=True)
        return _writable(Parents(**folders))
    for each in mounts:
        if each[-3] == "cgroup2" and set(_CONTROLLERS) <= set(_read(f"{each[4]}/cgroup.controllers").split()):
            # A group with processes cannot hand controllers down, so this one is beside the agent's own.
            os.makedirs(folder := f"{each[4]}/{name}", exist_ok=True)
            for parent in (each[4], folder):
                _write(f"{parent}/cgroup.subtree_control", " ".join(f"+{each}" for each in _CONTROLLERS))
            return _writable(Parents(folder, folder))
    raise OSError("the cpu and memory controllers are not mounted")


def _is_mounted_at(mounts: list[list[str]], point: str, controller: str) -> bool:
    return any(each[4] == point and each[-3] == "cgroup" and controller in each[-1].split(",") for each in mounts)


def _writable(parents: Parents) -> Parents:
    if not all(os.access(each, os.W_OK) for each in parents):
        raise PermissionError(f"{parents.cpu} cannot be written")
    return parents


def release(parents: Parents) -> None:
    """Removes the agent's folders, unless pods are still in them."""
    with suppress(OSError):
        for name in os.listdir(parents.cpu):
            if name.startswith(_SPARE):
                _remove(f"{parents.cpu}/{name}")
    for folder in parents:
        _remove(folder)


def remove_spare(parents: Parents) -> None:
    """Removes the group that this process has set aside."""
    _remove(_spare(parents))


def _spare(parents: Parents) -> str:
    return f"{parents.cpu}/{_SPARE}{os.getpid()}"


class PodGroup:
    def __init__(self, parents: Parents, pod: str) -> None:
        self._cpu, self._memory = f"{parents.cpu}/{pod}", f"{parents.memory}/{pod}"
        # Only version 1 can rename a group, and a group that has counted memory cannot be made to forget it.
        self._spare = _spare(parents) if parents.cpu != parents.memory else None
        self._is_unified = parents.is_unified
        self._folders = [self._cpu]

    def create(self, millicores: int, memory: int) -> None:
        """An amount of 0 is not limited."""
        quota = max(millicores * _PERIOD_MICROSECONDS // 1000, _LEAST_QUOTA_MICROSECONDS)
        if not (is_reused := self._take_spare()):
            _make(self._cpu)
        if self._is_unified:
            if millicores:
                _write(f"{self._cpu}/cpu.max", f"{quota} {_PERIOD_MICROSECONDS}")
        elif not (millicores and self._try_quota(quota)) and is_reused:
            self._try_quota(-1)
        if not memory:
            return
        _make(self._memory)
        self._folders = list({self._cpu: None, self._memory: None})
        _write(f"{self._memory}/{'memory.max' if self._is_unified else 'memory.limit_in_bytes'}", memory)
        # Otherwise the pod would go on into swap. Without swap accounting, the file is missing.
        swap, amount = ("memory.swap.max", 0) if self._is_unified else ("memory.memsw.limit_in_bytes", memory)
        if os.path.exists(f"{self._memory}/{swap}"):
            _write(f"{self._memory}/{swap}", amount)

    def _take_spare(self) -> bool:
        if self._spare is None:
            return False
        try:
            os.rename(self._spare, self._cpu)
        except OSError:
            return False
        return True

    def _try_quota(self, microseconds: int) -> bool:
        """Version 1 refuses a quota above that of a parent, which then limits the pod anyway."""
        try:
            _write(f"{self._cpu}/cpu.cfs_quota_us", microseconds)
        except OSError:
            return False
        return True

    def entrances(self) -> list[int]:
        """Opens the files to which a process with one thread writes `0`, to move itself into the group."""
        # Under version 1, moving a thread is much quicker than moving a process.
        name = "cgroup.procs" if self._is_unified else "tasks"
        return [os.open(f"{folder}/{name}", os.O_WRONLY) for folder in self._folders]

    def ran_out_of_memory(self) -> bool:
        with suppress(FileNotFoundError):
            counters = _counters(f"{self._memory}/{'memory.events' if self._is_unified else 'memory.oom_control'}")
            return counters.get("oom_kill", 0) != 0
        return False

    def cpu_seconds(self) -> float | None:
        """Version 1 counts them only where `cpuacct` is mounted together with `cpu`, as it usually is."""
        with suppress(OSError, KeyError):
            if self._is_unified:
                return _counters(f"{self._cpu}/cpu.stat")["usage_usec"] / 1e6
            return int(_read(f"{self._cpu}/cpuacct.usage")) / 1e9
        return None

    def resident(self) -> int | None:
        """Returns the bytes that its processes have in memory, without files that are only cached."""
        names = ("anon", "shmem", "file_mapped") if self._is_unified else ("rss", "shmem", "mapped_file")
        with suppress(OSError, KeyError):
            counters = _counters(f"{self._memory}/memory.stat")
            anonymous, shared, mapped = (counters[name] for name in names)
            return anonymous + max(shared, mapped)  # Shared memory that is mapped is in both.
        return None

    def memory(self) -> tuple[int, int] | None:
        """Returns the bytes that it is charged, now and at most. Version 2 has the peak from Linux 5.19."""
        names = ("current", "peak") if self._is_unified else ("usage_in_bytes", "max_usage_in_bytes")
        with suppress(OSError):
            charged, peak = (int(_read(f"{self._memory}/memory.{name}")) for name in names)
            return charged, peak
        return None

    def processes(self) -> list[int]:
        with suppress(FileNotFoundError):
            return list(map(int, _read(f"{self._cpu}/cgroup.procs").split()))
        return []

    def set_aside(self) -> None:
        """Removes the empty group, but keeps its CPU part for this process's next pod. A new one costs far more."""
        if self._spare is None:
            self.remove()
            return
        try:
            if os.access(usage := f"{self._cpu}/cpuacct.usage", os.F_OK):
                _write(usage, 0)
            os.rename(self._cpu, self._spare)
        except OSError:
            _remove(self._cpu)
        if self._memory in self._folders:
            _remove(self._memory)

    def remove(self) -> None:
        for folder in {self._cpu, self._memory}:
            _remove(folder)


def _remove(folder: str) -> None:
    with suppress(OSError):
        os.rmdir(folder)


def _make(folder: str) -> None:
    with suppress(FileExistsError):
        os.mkdir(folder)


def _read(path: str) -> str:
    with open(path, "rb", buffering=0) as file:
        return os.fsdecode(file.read())


def _counters(path: str) -> dict[str, int]:
    return {name: int(value) for name, value in map(str.split, _read(path).splitlines())}


def _write(path: str, value: object) -> None:
    file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
    try:
        os.write(file, str(value).encode())
    finally:
        os.close(file)
