"""How much memory this process may use."""

from __future__ import annotations

from pathlib import Path

import psutil

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def total_memory() -> int:
    """Bytes in the machine, or fewer under a container's or the process's limit."""
    return min(psutil.virtual_memory().total, *_container_limits(), *_address_limits(), 2**62)


def free_memory() -> int:
    """Bytes that this process can still allocate."""
    used = psutil.Process().memory_info()
    return min(
        [psutil.virtual_memory().available]
        + [limit - used.rss for limit in _container_limits()]
        + [limit - used.vms for limit in _address_limits()]
    )


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse work that cannot fit, before the system has to end it."""
    if n_bytes > 2**26 and n_bytes > (free := free_memory()):
        raise MemoryError(
            f"{what} need {n_bytes / 1e9:.1f} GB; {free / 1e9:.1f} GB are free. {remedy}"
        )


def _container_limits() -> list[int]:
    texts = [Path(path).read_text().strip() for path in _CONTAINER_LIMITS if Path(path).exists()]
    return [int(text) for text in texts if text.isdigit()]


def _address_limits() -> list[int]:
    if not hasattr(psutil, "RLIMIT_AS"):
        return []
    limit = psutil.Process().rlimit(psutil.RLIMIT_AS)[0]
    return [] if limit == psutil.RLIM_INFINITY else [limit]
