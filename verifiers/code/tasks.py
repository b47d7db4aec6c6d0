"""What a job does inside its fork. Besides stdout and stderr it has a report, on descriptor 3."""

from __future__ import annotations

import atexit
import contextlib
import importlib
import json
import os
import signal
import sys
from functools import lru_cache
from types import CodeType
from typing import Any, NoReturn

import python_tests
from honesty import PROGRAM
from python_tests import REPORT, TESTS, compiled

# Tasks whose stdout nobody reads.
SILENT = {"python_tests"}
COMPILED = {
    "python": {"program": PROGRAM},
    "python_tests": {"program": PROGRAM, "setup": TESTS, "helpers": TESTS, "tests": TESTS},
}

# A verdict must not depend on luck, and `random` would seed itself afresh after each fork.
register, os.register_at_fork = os.register_at_fork, lambda **_: None
importlib.import_module("random").seed(0)
os.register_at_fork = register

# Imported once here, so that no job spends its time on them.
for name in ("bisect", "collections", "copy", "functools", "heapq", "itertools", "math", "string"):
    importlib.import_module(name)


def prepare(job: dict[str, Any]) -> bool:
    """Does what is quicker before the fork, and says whether that imported anything.

    It runs none of the job's code.
    """
    imported = len(sys.modules)
    sources = (job.get(key, "") for key in ("program", "tests"))
    if job["task"] == "sql":
        importlib.import_module("sqlite3")
    elif "numpy" not in sys.modules and any("import numpy" in source for source in sources):
        with contextlib.suppress(ImportError):
            importlib.import_module("numpy")
    for part, name in COMPILED.get(job["task"], {}).items():
        job[part] = precompiled(job[part], name)
    return len(sys.modules) > imported


@lru_cache(maxsize=16)
def precompiled(source: str, name: str) -> CodeType | str:
    """A long or faulty source is left to the job, whose limits and error those are."""
    if len(source) > 20_000 and name == PROGRAM:
        return source
    try:
        return compiled(source, name)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return source


def run(job: dict[str, Any]) -> NoReturn:
    os._exit(TASKS[job["task"]](job))


def python(job: dict[str, Any]) -> int:
    """As `python3 program.py` would, less the time that an interpreter takes to start."""
    status = 0
    try:
        exec(compiled(job["program"], PROGRAM), python_tests.module("__main__"))
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except BaseException as error:
        os.write(2, f"\n{type(error).__name__}: {error}\n".encode(errors="replace"))
        status = 1
    if "threading" in sys.modules:
        sys.modules["threading"]._shutdown()
    atexit._run_exitfuncs()
    # A program may hold the only reference to a buffered file of its own.
    vars(sys.modules["__main__"]).clear()
    for stream in (sys.stdout, sys.__stdout__, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()  # type: ignore[union-attr]
    return status & 255


def command(job: dict[str, Any]) -> int:
    for name, content in job["files"].items():
        with open(name, "w", encoding="utf-8") as file:
            file.write(content)
    # Python ignores these two, and other programs expect to die of them.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execvp(job["argv"][0], job["argv"])


def sql(job: dict[str, Any]) -> int:
    """Reports `{"rows": ...}` or `{"error": ...}`."""
    import sqlite3

    database = sqlite3.connect(":memory:")
    answer: dict[str, object]
    try:
        database.executescript(job["setup"])
        database.execute("PRAGMA query_only = ON")
        cursor = database.execute(job["query"])
        if cursor.description is None:
            raise sqlite3.Warning("it is not a query")
        answer = {"rows": [[cell(value) for value in row] for row in cursor]}
    except (sqlite3.Error, sqlite3.Warning, ValueError) as error:
        answer = {"error": str(error)}
    with open(REPORT, "w") as report:
        json.dump(answer, report)
    return 0


def cell(value: object) -> object:
    """JSON has neither bytes nor infinities."""
    return [repr(value)] if isinstance(value, bytes) or value in (1e999, -1e999) else value


TASKS = {"python": python, "python_tests": python_tests.run, "command": command, "sql": sql}
