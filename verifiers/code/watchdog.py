"""Waiting for a job, and ending it when its processes together pass a limit."""

from __future__ import annotations

import os
import select
import time
from typing import Any, NamedTuple

from nursery import End, Nursery

TICK = 0.05
CLOCK_TICKS = os.sysconf("SC_CLK_TCK")
PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")

# The host closes our stdin when it ends, however it ends.
HOST = select.poll()
HOST.register(0, select.POLLRDHUP)


class Use(NamedTuple):
    cpu_seconds: float
    memory_bytes: int
    threads: int
    is_runnable: bool


def use(nursery: Nursery) -> Use:
    """What the job's processes are using. The fields are those of proc_pid_stat(5)."""
    ticks = pages = threads = 0
    is_runnable = False
    for pid in os.listdir("/proc"):
        if not pid.isdigit() or int(pid) in (1, nursery.pid):
            continue
        try:
            for thread in os.listdir(f"/proc/{pid}/task"):
                fields = stat(f"/proc/{pid}/task/{thread}")
                threads += 1
                is_runnable |= fields[0] in (b"R", b"D")
            fields = stat(f"/proc/{pid}")
            ticks += sum(map(int, fields[11:15]))
            pages += int(fields[21])
        except (OSError, IndexError):
            continue
    return Use(ticks / CLOCK_TICKS, pages * PAGE_BYTES, threads, is_runnable)


def stat(folder: str) -> list[bytes]:
    with open(f"{folder}/stat", "rb", buffering=0) as file:
        return file.read(1024).rpartition(b")")[2].split()


def bytes_in(folder: str) -> int:
    """Older versions of bubblewrap cannot cap a folder themselves."""
    disk = os.statvfs(folder)
    return (disk.f_blocks - disk.f_bfree) * disk.f_frsize


def wait(early: End | None, nursery: Nursery, limits: dict[str, Any]) -> object:
    """How the job ended. When this returns, none of its processes is left."""
    end = early or watch(nursery, limits)
    if not (isinstance(end, End) and nursery.is_alone(end)):
        nursery.kill()
    if printed_too_much(nursery, limits):
        return "output"
    return ending_of(end, limits) if isinstance(end, End) else end


def printed_too_much(nursery: Nursery, limits: dict[str, Any]) -> bool:
    return any(os.fstat(file).st_size > limits["output_bytes"] for file in nursery.outputs)


def watch(nursery: Nursery, limits: dict[str, Any]) -> End | str:
    """The job's own end, or the limit that it passed first."""
    started, idle_seconds = time.monotonic(), 0.0
    while not (end := nursery.end_within(TICK)):
        # Orphans become our children, and are left as zombies so that their time counts too.
        now = use(nursery)
        # A job that waits for a core is not idle, so a busy machine changes no verdict.
        idle_seconds += 0 if now.is_runnable else TICK
        if HOST.poll(0):
            os._exit(0)
        elif now.threads > limits["processes"]:
            return "processes"
        elif now.memory_bytes > limits["memory_bytes"]:
            return "memory"
        elif printed_too_much(nursery, limits):
            return "output"
        elif max(map(bytes_in, ("/tmp", "/dev/shm"))) > limits["disk_bytes"]:
            return "disk"
        elif max(now.cpu_seconds, idle_seconds / 2) > limits["cpu_seconds"]:
            return "time"
        elif time.monotonic() - started > limits["wall_seconds"]:
            return "starved"
    return end


def ending_of(end: End, limits: dict[str, Any]) -> object:
    if end.cpu_seconds > limits["cpu_seconds"]:
        return "time"
    if os.WIFEXITED(end.status):
        return {"exit": os.WEXITSTATUS(end.status)}
    # Node.js dies without a word when it is refused memory, as does whatever the kernel kills.
    is_large = end.peak_kilobytes * 1024 > limits["memory_bytes"] / 2
    return "memory" if is_large else {"signal": os.WTERMSIG(end.status)}
