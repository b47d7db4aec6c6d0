"""Math-Verify with its default options, over a file of pools or of single replies.

    python check_math.py FILE

It prints its verdicts as JSON, with the CPU time that checking took after the imports.
"""

import json
import sys
import time
from pathlib import Path

from math_verify import parse, verify


def as_latex(gold: str) -> str:
    """Math-Verify reads only delimited LaTeX, and most gold answers are bare."""
    return gold if "$" in gold.replace("\\$", "") or "\\boxed" in gold else f"${gold}$"


def main(path: str) -> None:
    rows = [json.loads(line) for line in Path(path).read_text().splitlines()]
    started = time.process_time()
    verdicts = []
    for row in rows:
        gold = parse(as_latex(row["answer"]))
        replies = row["candidates"] if "candidates" in row else [row["response"]]
        verdicts += [verify(gold, parse(reply)) for reply in replies]
    print(json.dumps({"verdicts": verdicts, "cpu_seconds": time.process_time() - started}))


if __name__ == "__main__":
    main(sys.argv[1])
