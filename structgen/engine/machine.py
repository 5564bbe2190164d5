"""The cores and the memory that this process may use, within the limits of its container."""

import math
import os
import subprocess
import sys
from pathlib import Path

from structgen.errors import UsageError

MOST_THREADS = 512

_SYS = Path("/sys")


def usual_threads() -> int:
    """Return the default number of threads: STRUCTGEN_THREADS, or one for each usable core."""
    if not (chosen := os.environ.get("STRUCTGEN_THREADS", "").strip()):
        return usable_cores()
    if not chosen.isdecimal() or not 1 <= int(chosen) <= MOST_THREADS:
        raise UsageError(f"STRUCTGEN_THREADS must be from 1 to {MOST_THREADS}, not {chosen!r}.")
    return int(chosen)


def usable_cores() -> int:
    """Count the usable physical cores. A second thread on a core only slows llama.cpp down."""
    if sys.platform == "darwin":
        return _performance_cores()
    return linux_cores(os.sched_getaffinity(0), _SYS)


def linux_cores(allowed: set[int], sys_folder: Path) -> int:
    """Count the physical cores among the `allowed` CPUs, up to the control group's quota."""
    topology = "devices/system/cpu/cpu{}/topology/thread_siblings_list"
    cores = len({_read(sys_folder / topology.format(cpu)) or cpu for cpu in allowed})
    control = sys_folder / "fs/cgroup"
    quota = _read(control / "cpu.max").split() or [
        _read(control / "cpu/cpu.cfs_quota_us"),
        _read(control / "cpu/cpu.cfs_period_us"),
    ]
    if all(part.isdecimal() for part in quota):
        return max(1, min(cores, math.floor(int(quota[0]) / int(quota[1]))))
    return cores


def usable_memory() -> int:
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    files = ("fs/cgroup/memory.max", "fs/cgroup/memory/memory.limit_in_bytes")
    limits = (_read(_SYS / name) for name in files)
    return min([installed, *(int(limit) for limit in limits if limit.isdecimal())])


def _performance_cores() -> int:
    for key in ("hw.perflevel0.physicalcpu", "hw.physicalcpu"):
        said = subprocess.run(["/usr/sbin/sysctl", "-n", key], capture_output=True, text=True)
        if said.stdout.strip().isdecimal():
            return int(said.stdout)
    return os.cpu_count() or 1


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
