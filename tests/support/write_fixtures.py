"""Writes the Parquet files of `tests/fixtures/pyarrow`, or with a path, one large file."""

import json
import random
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

FOLDER = Path(__file__).parent.parent / "fixtures" / "pyarrow"
WEATHER = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "parameters": {"type": "object", "properties": {"city": {"type": "string"}}},
    },
}


def nemotron(split, number, user, assistant, metadata, calls=()):
    turns = [("system", "", ()), ("user", user, ()), ("assistant", assistant, calls)]
    return {
        "uuid": f"{split}-{number}",
        "category": split,
        "messages": [{"role": r, "content": c, "tool_calls": list(t)} for r, c, t in turns],
        "metadata": json.dumps(metadata),
    }


def nemotron_splits():
    call = {"name": "get_weather", "arguments": '{"city": "Oslo"}'}
    calls = [{"id": "c", "type": "function", "function": call}]
    return {
        "math": [
            ("What is 1 + 1?", "<think>\\boxed{9}</think>\\boxed{2}", {"expected_answer": "2.0"}),
            ("", "\\boxed{0}", {}),
            ("What is 2 + 1?", "<think>\\boxed{9}</think>It is \\boxed{3}.", {}),
        ],
        "code": [("-", "x", {}), ("Print a greeting.", "```python\nprint('hi')\n```", {})],
        "tool_calling": [("Is it cold in Oslo?", "", {"tools": [WEATHER]}, calls)],
    }


def python_result(query, idx, answer, is_verified):
    output = [
        {"role": "assistant", "channel": "reasoning", "content": "Adding."},
        {"role": "assistant", "channel": "final", "content": answer},
    ]
    prompt = [("developer", "Be gloomy."), ("user", f"What is {query} + 1?")]
    return {
        "query_id": f"math_{query}",
        "candidate_idx": idx,
        "split": "math",
        "ground_truth_answer": str(query + 1),
        "model": "open-model",
        "verification_is_verified": is_verified,
        "verification_score": 0.9,
        "verification_verifier_name": "math",
        "verification_info": None,
        "refusal_is_refusal": answer.startswith("I cannot"),
        "refusal_type": None,
        "source_metadata": "{}",
        "input_messages": json.dumps([{"role": r, "content": c} for r, c in prompt]),
        "output_messages": json.dumps(output),
    }


def main():
    if len(sys.argv) > 1:
        filler = [random.randbytes(2000).hex() for _ in range(30_000)]
        table = pa.table({"question": [f"What is {i} + 1?" for i in range(30_000)], "x": filler})
        pq.write_table(table, sys.argv[1])
        return
    for split, rows in nemotron_splits().items():
        table = pa.Table.from_pylist([nemotron(split, i, *row) for i, row in enumerate(rows)])
        pq.write_table(table, FOLDER / f"nemotron-v1-{split}.parquet")
        if split != "tool_calling":
            pq.write_table(table.drop_columns("metadata"), FOLDER / f"nemotron-v2-{split}.parquet")
    # It passed 10 for 1, and repeated an index after a resume.
    rows = [(0, 0, "10", True), (1, 0, "2", True), (0, 0, "1", True)]
    rows.append((1, 1, "I cannot help with that.", False))
    results = pa.Table.from_pylist([python_result(*row) for row in rows])
    pq.write_table(results, FOLDER / "python-results.parquet")


main()
