"""Process 1 of a sandbox. It reads a job on each line of stdin, and prints how each one ended.

It runs no job's code itself. After a job, every process of it is killed and the writable folders
are emptied. If anything else was left behind, the answer says `spent`, and this sandbox ends.
"""

from __future__ import annotations

import ctypes
import json
import os
import signal
import sys
from typing import Any, Callable, Iterator

import tasks
import watchdog
from nursery import Nursery
from surroundings import Surroundings

PR_SET_DUMPABLE = 4
STDERR_BYTES = 2000


def text(file: int, limit: int, from_end: bool = False) -> str:
    size = os.fstat(file).st_size
    start = max(size - limit, 0) if from_end else 0
    return os.pread(file, min(size, limit), start).decode(errors="replace") if size else ""


def lines(before_waiting: Callable[[], None]) -> Iterator[bytes]:
    """Jobs that come together are answered together, since Docker's relay is costly."""
    unfinished: list[bytes] = []
    while chunk := os.read(0, 1 << 20):
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield b"".join([*unfinished, end])
            unfinished.clear()
        unfinished.append(rest)
        before_waiting()


def run(
    job: dict[str, Any], nursery: Nursery, limits: dict[str, Any], when_slow: Callable[[], None]
) -> dict[str, Any]:
    if tasks.prepare(job):
        nursery.restart()
    nursery.begin(job)
    end = nursery.end_within(watchdog.TICK)
    if end is None:
        when_slow()
    ending = watchdog.wait(end, nursery, limits)
    stdout, stderr, report = nursery.outputs
    kept = limits["output_bytes"] if ending != "output" else STDERR_BYTES
    return {
        "ending": ending,
        "stdout": text(stdout, kept) if job["task"] not in tasks.SILENT else "",
        "stderr": text(stderr, STDERR_BYTES, from_end=True),
        "report": text(report, kept),
    }


def serve(limits: dict[str, Any]) -> None:
    if os.getpid() != 1:
        sys.exit("the runner kills every other process, so it must be process 1 of a sandbox")
    # Jobs have the same user. This keeps them out of our memory and files, and the kernel gives
    # process 1 no signal that it does not handle.
    if ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0:
        sys.exit("the runner cannot shield itself from its jobs")
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    nursery = Nursery(limits)
    surroundings = Surroundings(nursery)
    # `sys.stdin` and `sys.stdout` stay untouched, for the jobs.
    with open(1, "wb", buffering=1 << 16, closefd=False) as host:
        for job in map(json.loads, lines(before_waiting=host.flush)):
            outcome = run(job, nursery, limits, host.flush)
            is_clean = surroundings.restore()
            host.write(json.dumps({**outcome, "spent": not is_clean}).encode() + b"\n")
            if not is_clean:
                break
            # An answer that is held back is lost if the next job breaks the sandbox.
            if job["is_retry"]:
                host.flush()
    os._exit(0)
