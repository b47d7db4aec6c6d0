"""Process 1 of a sandbox. It reads a job on each line of stdin, and prints how each one ended.

A job runs in a fork of this interpreter, which never runs a job's code itself. Afterwards every
other process is killed and the writable folders are emptied. If anything else was left behind, the
answer says `spent`, and this sandbox ends.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import json
import os
import resource
import shutil
import signal
import sys
from typing import Any, NoReturn

import tasks
import watchdog

PR_SET_DUMPABLE = 4
STDERR_BYTES = 2000
SCRATCH = [path for path in ("/tmp", "/dev/shm", "/dev/mqueue") if os.access(path, os.W_OK)]
RLIMITS = range(16)


class Surroundings:
    """What a job can change without owning a process or a file."""

    def __init__(self) -> None:
        tables = [f"/proc/sysvipc/{name}" for name in ("shm", "msg", "sem")]
        self.tables = [os.open(path, os.O_RDONLY) for path in tables if os.path.exists(path)]
        self.clean = self.state()

    def state(self) -> object:
        return (
            [os.pread(table, 512, 0) for table in self.tables],
            [resource.getrlimit(limit) for limit in RLIMITS],
            (os.getpriority(os.PRIO_PROCESS, 0), os.sched_getscheduler(0), os.sched_getaffinity(0)),
            [(os.stat(folder).st_mode, attributes(folder)) for folder in SCRATCH],
        )

    def restore(self) -> bool:
        """Whether all is now as it was at the start."""
        try:
            for folder in SCRATCH:
                for name in os.listdir(folder):
                    path = os.path.join(folder, name)
                    is_folder = os.path.isdir(path) and not os.path.islink(path)
                    shutil.rmtree(path) if is_folder else os.unlink(path)
            return self.state() == self.clean
        except (OSError, RecursionError):
            return False


def attributes(path: str) -> list[str]:
    try:
        return os.listxattr(path)
    except OSError:
        return []


def become(job: dict[str, Any], files: list[int], rlimits: dict[int, int]) -> NoReturn:
    """The child's side of the fork."""
    try:
        for number, file in enumerate(files):
            os.dup2(file, number)
        os.closerange(len(files), 64)
        for limit, value in rlimits.items():
            resource.setrlimit(limit, (value, value))
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        tasks.run(job)
    except BaseException as error:
        os.write(2, f"\n{type(error).__name__}: {error}\n".encode(errors="replace"))
    finally:
        os._exit(1)


def text(file: int, limit: int, from_end: bool = False) -> str:
    size = os.fstat(file).st_size
    start = max(size - limit, 0) if from_end else 0
    return os.pread(file, min(size, limit), start).decode(errors="replace") if size else ""


def run(job: dict[str, Any], limits: dict[str, Any], rlimits: dict[int, int]) -> dict[str, Any]:
    # Files in memory never block or wake this process, as pipes would.
    stdin, stdout, stderr, report = files = [os.memfd_create("") for _ in range(4)]
    if job.get("stdin"):
        os.pwrite(stdin, job["stdin"].encode(), 0)
    tasks.prepare(job)
    pid = os.fork()
    if pid == 0:
        become(job, files, rlimits)
    ending = watchdog.wait(pid, files[1:], limits)
    kept = limits["output_bytes"] if ending != "output" else STDERR_BYTES
    outcome = {
        "ending": ending,
        "stdout": text(stdout, kept) if job["task"] not in tasks.SILENT else "",
        "stderr": text(stderr, STDERR_BYTES, from_end=True),
        "report": text(report, kept),
    }
    for file in files:
        os.close(file)
    return outcome


def rlimits_for(limits: dict[str, Any]) -> dict[int, int]:
    wanted = {
        resource.RLIMIT_DATA: limits["memory_bytes"],
        resource.RLIMIT_FSIZE: max(limits["disk_bytes"], 2 * limits["output_bytes"]),
        resource.RLIMIT_NOFILE: 256,
        resource.RLIMIT_CORE: 0,
    }
    # Before Linux 5.14, and outside a user namespace, this counts processes beyond the sandbox.
    kernel = [int(part) for part in os.uname().release.replace("-", ".").split(".")[:2]]
    if limits["has_own_users"] and kernel >= [5, 14]:
        wanted[resource.RLIMIT_NPROC] = limits["processes"] + 1
    hard = {limit: resource.getrlimit(limit)[1] for limit in wanted}
    return {key: value if hard[key] < 0 else min(value, hard[key]) for key, value in wanted.items()}


def serve(limits: dict[str, Any]) -> None:
    if os.getpid() != 1:
        sys.exit("the runner kills every other process, so it must be process 1 of a sandbox")
    # Jobs have the same user. This keeps them out of our memory and files, and the kernel gives
    # process 1 no signal that it does not handle.
    if ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0:
        sys.exit("the runner cannot shield itself from its jobs")
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    rlimits, surroundings = rlimits_for(limits), Surroundings()
    # `sys.stdin` and `sys.stdout` stay untouched, for the jobs.
    with open(0, "rb", closefd=False) as jobs, open(1, "wb", closefd=False) as host:
        gc.freeze()
        with contextlib.suppress(BrokenPipeError):
            for line in jobs:
                outcome = run(json.loads(line), limits, rlimits)
                is_clean = surroundings.restore()
                host.write(json.dumps({**outcome, "spent": not is_clean}).encode() + b"\n")
                host.flush()
                if not is_clean:
                    break
    os._exit(0)
