"""A reward function for TRL's trainers that asks `bestofn serve` for its verdicts."""

import json
import os
import urllib.request
from typing import Any

URL = os.environ.get("BESTOFN_URL", "http://127.0.0.1:8000/v1")


def verified(completions: list[Any], answer: list[str], **_: Any) -> list[float]:
    """1 for a pass. An undecided reply gets 0 like a wrong one, or a policy learns to be vague."""
    replies = [it if isinstance(it, str) else it[-1] for it in completions]
    rows = [{"answer": gold, "candidates": [it]} for gold, it in zip(answer, replies, strict=True)]
    body = json.dumps({"problems": rows}).encode()
    request = urllib.request.Request(f"{URL}/verify", body, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as reply:
        return [it["candidates"][0]["reward"] or 0.0 for it in json.load(reply)["results"]]
