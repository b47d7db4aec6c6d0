"""Waiting for a job, and ending it when its processes together pass a limit."""

from __future__ import annotations

import os
import select
import signal
import time
from typing import Any, NamedTuple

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


def use() -> Use:
    """What every process but this one is using. The fields are those of proc_pid_stat(5)."""
    ticks = pages = threads = 0
    is_runnable = False
    for pid in os.listdir("/proc"):
        if not pid.isdigit() or pid == "1":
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


def wait(pid: int, outputs: list[int], limits: dict[str, Any]) -> object:
    """How the job ended. When this returns, none of its processes is left."""
    ending = watch(pid, outputs, limits)
    try:
        os.kill(-1, signal.SIGKILL)
        while True:
            os.wait()
    except (ProcessLookupError, ChildProcessError):
        pass
    return "output" if printed_too_much(outputs, limits) else ending


def printed_too_much(outputs: list[int], limits: dict[str, Any]) -> bool:
    return any(os.fstat(file).st_size > limits["output_bytes"] for file in outputs)


def watch(pid: int, outputs: list[int], limits: dict[str, Any]) -> object:
    started = looked = time.monotonic()
    reaped_seconds = idle_seconds = 0.0
    while True:
        signal.sigtimedwait([signal.SIGCHLD], TICK)
        # Orphans become our children, and their time counts too.
        child, status, usage = os.wait4(-1, os.WNOHANG)
        while child:
            reaped_seconds += usage.ru_utime + usage.ru_stime
            if child == pid and reaped_seconds > limits["cpu_seconds"]:
                return "time"
            if child == pid:
                return ending_of(status, usage.ru_maxrss * 1024 / limits["memory_bytes"])
            child, status, usage = os.wait4(-1, os.WNOHANG)
        if time.monotonic() - looked < TICK:
            continue
        looked, now = time.monotonic(), use()
        # A job that waits for a core is not idle, so a busy machine changes no verdict.
        idle_seconds += 0 if now.is_runnable else TICK
        if HOST.poll(0):
            os._exit(0)
        elif now.threads > limits["processes"]:
            return "processes"
        elif now.memory_bytes > limits["memory_bytes"]:
            return "memory"
        elif printed_too_much(outputs, limits):
            return "output"
        elif max(map(bytes_in, ("/tmp", "/dev/shm"))) > limits["disk_bytes"]:
            return "disk"
        elif max(reaped_seconds + now.cpu_seconds, idle_seconds / 2) > limits["cpu_seconds"]:
            return "time"
        elif looked - started > limits["wall_seconds"]:
            return "starved"


def ending_of(status: int, share_of_memory: float) -> object:
    if os.WIFEXITED(status):
        return {"exit": os.WEXITSTATUS(status)}
    # Node.js dies without a word when it is refused memory, as does whatever the kernel kills.
    return "memory" if share_of_memory > 0.5 else {"signal": os.WTERMSIG(status)}
