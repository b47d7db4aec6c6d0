"""The rubric judge's `python` tool, which runs in the sandbox.

It reads `{code, variables}` on stdin, and reports `{result, error}` on descriptor 3.
"""

from __future__ import annotations

import ast
import json
import sys
from typing import Any

REPORT = 3


def evaluate(code: str, variables: dict[str, Any]) -> object:
    """The value of a last expression, as in a notebook, or else the variable `result`."""
    tree = ast.parse(code)
    last = tree.body[-1] if tree.body else None
    if not isinstance(last, ast.Expr):
        exec(compile(tree, "<code>", "exec"), variables)
        return variables.get("result")
    tree.body.pop()
    exec(compile(tree, "<code>", "exec"), variables)
    value = eval(compile(ast.Expression(last.value), "<code>", "eval"), variables)
    return variables.get("result") if value is None else value


def main() -> None:
    job = json.load(sys.stdin)
    result = error = None
    try:
        value = evaluate(job["code"], {**job["variables"], "__name__": "__main__"})
        result = None if value is None else repr(value)
    except SystemExit as stop:
        error = f"SystemExit: {stop.code}" if stop.code else None
    except BaseException as raised:
        error = f"{type(raised).__name__}: {raised}"
    with open(REPORT, "w") as report:
        json.dump({"result": result, "error": error}, report)


main()
