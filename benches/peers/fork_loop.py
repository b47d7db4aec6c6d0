"""The least that it can cost to run each program in a process of its own: a fork, with no sandbox.

Usage: fork_loop.py PROGRAMS.json WORKERS. It prints how many programs passed.
"""

import importlib
import json
import os
import sys
from pathlib import Path

# Warm: no program pays for the imports that HumanEval uses.
for module in ("collections", "copy", "hashlib", "math", "random", "re", "string", "typing"):
    importlib.import_module(module)


def passes(program: str) -> bool:
    pid = os.fork()
    if pid == 0:
        try:
            exec(program, {})
        except BaseException:
            os._exit(1)
        os._exit(0)
    return os.waitpid(pid, 0)[1] == 0


def main() -> None:
    programs: list[str] = json.loads(Path(sys.argv[1]).read_text())
    workers = int(sys.argv[2])
    counts, tell = os.pipe()
    for worker in range(workers):
        if os.fork() == 0:
            os.write(tell, b"%d\n" % sum(map(passes, programs[worker::workers])))
            os._exit(0)
    os.close(tell)
    with open(counts) as lines:
        print(sum(map(int, lines)))
    for _ in range(workers):
        os.wait()


main()
