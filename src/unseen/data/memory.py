"""The memory available to this process, so that work that cannot fit is rejected in advance."""

import sys
from pathlib import Path

lazy import psutil

from unseen.messages import Message

# Any machine has this much to spare, so smaller requests avoid the import of psutil.
ALWAYS_AVAILABLE_BYTES = 128 << 20
_CGROUP_LIMIT_PATHS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def describe_memory_shortfall(required_bytes: float) -> Message | None:
    """Return a phrase with the required and available memory, or None if there is enough."""
    if required_bytes <= ALWAYS_AVAILABLE_BYTES:
        return None
    available_bytes = get_available_memory()
    if required_bytes <= available_bytes:
        return None
    return Message(
        "memory-shortfall", required_gb=required_bytes / 1e9, available_gb=available_bytes / 1e9
    )


def get_available_memory() -> int:
    """Return the bytes that this process may still allocate.

    The memory of other processes is not subtracted, so that a run does not depend on them.
    """
    process = psutil.Process()
    usage = process.memory_info()
    upper_bounds = [psutil.virtual_memory().total - usage.rss]
    if sys.platform == "linux":
        for path in map(Path, _CGROUP_LIMIT_PATHS):
            if path.exists() and (cgroup_limit := path.read_text().strip()).isdecimal():
                upper_bounds.append(int(cgroup_limit) - usage.rss)
        used_by_resource = {psutil.RLIMIT_AS: usage.vms, psutil.RLIMIT_DATA: usage.data}
        for resource, used_bytes in used_by_resource.items():
            soft_limit, _ = process.rlimit(resource)
            if soft_limit != psutil.RLIM_INFINITY:
                upper_bounds.append(soft_limit - used_bytes)
    return max(0, min(upper_bounds))
