"""What this process may use: CPUs, memory and file systems."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from openadmix.errors import MemoryLimitError

OWN_CGROUPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
NETWORK_FILE_SYSTEMS = (
    "nfs",
    "lustre",
    "gpfs",
    "cifs",
    "smb",
    "ceph",
    "beegfs",
    "panfs",
    "wekafs",
    "afs",
    "9p",
    "fuse.",
)


def _cgroup_values(controller: str, *names: str) -> Iterator[list[str]]:
    """The words in these files of our control group and its parents, as Slurm and containers set them."""
    with suppress(OSError):
        for line in OWN_CGROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            for folder in (Path(group), *Path(group).parents):
                with suppress(OSError):
                    base = Path(CGROUPS, controllers, folder.relative_to("/"))
                    yield [word for name in names for word in (base / name).read_text().split()]


def usable_cpus() -> int:
    cpus = os.process_cpu_count() or 1
    quotas = [*_cgroup_values("cpu", "cpu.max"), *_cgroup_values("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([cpus, *(-(-int(quota) // int(period)) for quota, period in quotas if quota.isdigit())])


def usable_memory() -> int:
    limits = [*_cgroup_values("memory", "memory.max"), *_cgroup_values("memory", "memory.limit_in_bytes")]
    return min([int(psutil.virtual_memory().total), *(int(limit) for (limit,) in limits if limit.isdigit())])


def require_memory(needed: int, job: str, mend: str) -> None:
    usable = usable_memory()
    if needed > usable:
        raise MemoryLimitError(
            f"{job} needs about {needed / 1e9:.1f} GB of memory, and this process may use {usable / 1e9:.1f} GB. {mend}"
        )


def is_on_network(path: Path) -> bool:
    resolved = path.resolve()
    mounts = [mount for mount in psutil.disk_partitions(all=True) if resolved.is_relative_to(mount.mountpoint)]
    # Of equally deep mounts the last one is on top, such as NFS over autofs.
    nearest = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return nearest is not None and nearest.fstype.lower().startswith(NETWORK_FILE_SYSTEMS)
