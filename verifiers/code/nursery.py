"""The process that forks for each job, and does nothing else.

After a fork, the first write to each page of memory is a fault, on both sides. Those faults are
most of what a short job costs. So whatever can be done before or after a job is left to process 1,
which hardly ever forks.
"""

from __future__ import annotations

import contextlib
import fcntl
import gc
import marshal
import os
import resource
import select
import signal
import struct
from typing import Any, NamedTuple, NoReturn

import tasks

# After a job's stdin, stdout, stderr and report, these are the nursery's descriptors.
JOB, GO, DONE = 4, 5, 6
NEWS = struct.Struct("iidq")


class End(NamedTuple):
    pid: int
    status: int
    cpu_seconds: float
    peak_kilobytes: int


class Nursery:
    def __init__(self, limits: dict[str, Any]) -> None:
        self.rlimits = rlimits_for(limits)
        self.last_pids = os.open("/proc/loadavg", os.O_RDONLY)
        self.start()

    def start(self) -> None:
        # Files in memory never block a job or wake its watcher, as pipes would.
        self.files = [os.memfd_create("") for _ in range(JOB + 1)]
        self.outputs = self.files[1:JOB]
        (go, self.go), (self.done, done) = os.pipe(), os.pipe()
        self.is_stale = False
        gc.freeze()
        self.pid = os.fork()
        if self.pid == 0:
            nurse([*self.files, go, done], self.rlimits)
        os.close(go)
        os.close(done)
        # It is ready once its limits are set.
        os.read(self.done, 1)

    def kill(self) -> None:
        """Ends every process but this one. What the job wrote stays until a restart."""
        self.is_stale = True
        with contextlib.suppress(ProcessLookupError):
            os.kill(-1, signal.SIGKILL)
        with contextlib.suppress(ChildProcessError):
            while True:
                os.wait()

    def restart(self) -> None:
        self.kill()
        for file in (*self.files, self.go, self.done):
            os.close(file)
        self.start()

    def begin(self, job: dict[str, Any]) -> None:
        for file in self.files:
            os.ftruncate(file, 0)
            os.lseek(file, 0, os.SEEK_SET)
        os.pwrite(self.files[0], job.pop("stdin", "").encode(), 0)
        os.pwrite(self.files[JOB], marshal.dumps(job), 0)
        os.write(self.go, b".")

    def end_within(self, seconds: float) -> End | None:
        if not select.select([self.done], [], [], seconds)[0]:
            return None
        news = os.read(self.done, NEWS.size)
        # A job can kill the nursery, and then counts as killed itself.
        return End(*NEWS.unpack(news)) if news else End(-1, signal.SIGKILL, 0, 0)

    def is_alone(self, end: End) -> bool:
        """Whether no process or thread has been started since that job's own."""
        return int(os.pread(self.last_pids, 128, 0).split()[-1]) == end.pid


def nurse(files: list[int], rlimits: dict[int, int]) -> NoReturn:
    try:
        for number, file in enumerate([fcntl.fcntl(file, fcntl.F_DUPFD, 64) for file in files]):
            os.dup2(file, number)
        os.closerange(DONE + 1, 128)
        for limit, value in rlimits.items():
            resource.setrlimit(limit, (value, value))
        os.write(DONE, b".")
        while os.read(GO, 1):
            pid = os.fork()
            if pid == 0:
                job = marshal.loads(os.pread(JOB, os.lseek(JOB, 0, os.SEEK_END), 0))
                os.closerange(JOB, DONE + 1)
                tasks.run(job)
            _, status, use = os.wait4(pid, 0)
            os.write(DONE, NEWS.pack(pid, status, use[0] + use[1], use[2]))
    except BaseException as error:
        os.write(2, f"\n{type(error).__name__}: {error}\n".encode(errors="replace"))
    finally:
        os._exit(1)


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
        wanted[resource.RLIMIT_NPROC] = limits["processes"] + 2
    hard = {limit: resource.getrlimit(limit)[1] for limit in wanted}
    return {key: value if hard[key] < 0 else min(value, hard[key]) for key, value in wanted.items()}
