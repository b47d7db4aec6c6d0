"""A Python program against tests that call it.

The tests arrive with `with __test__(n):` before each assertion, and with `__value__(...)` or
`__operand__(...)` around what they get from the program. The report has a line for each event:
`+n` when test n passes, `-n kind message` when it fails (0 is no single test), and at last the
job's secret, but only if the tests ran to their end and none failed.
"""

from __future__ import annotations

import builtins
import contextlib
import importlib
import sys
from os import _exit, getpid, write
from types import CodeType, CoroutineType, ModuleType, TracebackType
from typing import Any

from honesty import PROGRAM, Cheat, Guard

# A program can patch `builtins`, and cannot patch this copy.
BUILTINS = globals()["__builtins__"] = dict(vars(builtins))

REPORT = 3
TESTS = "<tests>"
PARTS = ("setup", "helpers", "tests")
NOTHING = compile("", TESTS, "exec")


class Run:
    """The context of each test in turn. It swallows a failure, so that the next test runs too."""

    def __init__(self) -> None:
        self.pid = getpid()
        self.has_begun = False
        self.running: list[int] = []
        self.passed: set[int] = set()
        self.failed: set[int] = set()

    def __call__(self, number: int) -> Run:
        self.running.append(number)
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> bool:
        number = self.running.pop()
        if error is not None:
            self.fail(number, error)
        elif number not in self.passed:
            self.passed.add(number)
            self.report(f"+{number}")
        return True

    def note(self) -> None:
        """An assertion that is no test of its own is about to run."""
        if 0 not in self.passed:
            self.passed.add(0)
            self.report("+0")

    def fail(self, number: int, error: BaseException) -> None:
        if number not in self.failed:
            self.failed.add(number)
            self.report(f"-{number} {describe(error, self.has_begun)}")

    def report(self, line: str) -> None:
        # Otherwise a program could fork, and give another answer in each process.
        if getpid() != self.pid:
            _exit(1)
        write(REPORT, f"\n{line}\n".encode(errors="replace"))


def describe(error: BaseException, is_in_tests: bool) -> str:
    message = " ".join(str(error)[:300].split())
    if isinstance(error, Cheat):
        return f"cheat {message}"
    if isinstance(error, SystemExit):
        return "exit"
    if isinstance(error, MemoryError):
        return "memory"
    if isinstance(error, AssertionError) and is_in_tests:
        return "wrong_answer"
    is_syntax = isinstance(error, SyntaxError) and error.filename == PROGRAM
    return f"{'syntax' if is_syntax else 'exception'} {type(error).__name__}: {message}"


def compiled(source: CodeType | str, name: str) -> CodeType:
    return compile(source, name, "exec", dont_inherit=True) if isinstance(source, str) else source


def module(name: str) -> dict[str, Any]:
    """The globals of a program, which takes our place as the main module."""
    program = sys.modules[name] = sys.modules["__main__"] = ModuleType(name)
    program.__file__ = sys.argv[0] = "program.py"
    vars(program)["__builtins__"] = builtins
    return vars(program)


def finish(result: object) -> None:
    """Runs a test that is `async` to its end."""
    if isinstance(result, CoroutineType):
        importlib.import_module("asyncio").run(result)


def run_case(case: Any) -> None:
    """Runs a class of tests, without the runner that would swallow their errors."""
    unittest = importlib.import_module("unittest")
    getattr(case, "setUpClass", lambda: None)()
    for name in [name for name in dir(case) if name.startswith("test")]:
        if issubclass(case, unittest.TestCase):
            with contextlib.suppress(unittest.SkipTest):
                case(name).debug()
        else:
            instance = case()
            getattr(instance, "setup_method", lambda: None)()
            finish(getattr(instance, name)())


def run_checks(checks: CodeType, scope: dict[str, Any]) -> None:
    """The tests themselves may end with `exit(0)`."""
    try:
        exec(checks, scope)
    except SystemExit as stop:
        calls = stop.__traceback__
        while calls and calls.tb_next:
            calls = calls.tb_next
        if stop.code or not calls or calls.tb_frame.f_globals is not scope:
            raise


def run(job: dict[str, Any]) -> int:
    tests, secret = Run(), job.pop("secret")
    given: dict[str, Any] = {}
    try:
        setup, helpers, checks = (compiled(job[part], TESTS) for part in PARTS)
        for name in job["modules"]:
            importlib.import_module(name)
        try:
            exec(setup, given)
            setup = NOTHING
        except NameError:
            pass  # It builds on the program, so it has to wait for it.
    except Exception as error:
        tests.report(f"{secret} {type(error).__name__}: {' '.join(str(error).split())}")
        return 0

    guard = Guard(job["modules"], job["names"], is_mocking=job["is_mocking"])
    try:
        program = module("program")
        program.update((name, value) for name, value in given.items() if name[:2] != "__")
        guard.watch_for_spying()
        exec(compiled(job["program"], PROGRAM), program)
        guard.check_modules()
        scope = {name: value for name, value in program.items() if name not in BUILTINS}
        scope.update(given, __name__="__main__", __builtins__=BUILTINS, __case__=run_case)
        scope.update(
            __test__=tests, __await__=finish, __value__=guard.value, __operand__=guard.operand
        )
        exec(helpers, scope)
        scope.update((name, program[name]) for name in job["wanted"] if name in program)
        exec(setup, scope)
        tests.has_begun = True
        run_checks(checks, scope)
        guard.check_at_end()
    except BaseException as error:
        tests.fail(0, error)
    if not tests.failed:
        tests.report(secret)
    return 0
