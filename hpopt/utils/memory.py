"""The memory that this process can still allocate."""

import math
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil


def get_available_bytes() -> int:
    """Return the free memory, within the limits of the container and of `ulimit -v`."""
    process = psutil.Process()
    usage = process.memory_info()
    available = min(psutil.virtual_memory().available, read_cgroup_limit() - usage.rss)
    if hasattr(psutil, "RLIMIT_AS"):
        address_space_limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space_limit != psutil.RLIM_INFINITY:
            available = min(available, address_space_limit - usage.vms)
    return int(available)


@cache
def read_cgroup_limit(root: Path = Path("/")) -> float:
    """Return the lowest limit of this process's control groups, as set by Docker or Slurm."""
    limit = math.inf
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            group = Path(line.split(":", 2)[2].lstrip("/"))
            for level in (group, *group.parents):
                for file in (level / "memory.max", "memory" / level / "memory.limit_in_bytes"):
                    with suppress(OSError, ValueError):
                        limit = min(limit, int((root / "sys/fs/cgroup" / file).read_text()))
    return limit
