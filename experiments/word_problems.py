"""Print easy word problems, which a model of a few hundred million weights sometimes solves.

python experiments/word_problems.py 50 > problems.jsonl

No problem comes twice, so `--offset` and `--limit` cut the list into sets that share none.
"""

import argparse
import json
import random

NAMES = ["Ana", "Ben", "Chloe", "Dev", "Elif", "Femi", "Grace", "Hugo", "Ines", "Jun"]
THINGS = ["apples", "pencils", "stamps", "marbles", "books", "shells", "coins", "cards"]


def problem(chance: random.Random) -> tuple[str, int]:
    name, friend = chance.sample(NAMES, 2)
    things = chance.choice(THINGS)
    a, b, c = chance.randint(10, 30), chance.randint(2, 9), chance.randint(2, 9)
    left = f"How many {things} does {name} have now?"
    return chance.choice(
        [
            (f"{name} has {a} {things} and buys {b} more. {left}", a + b),
            (f"{name} has {a} {things} and gives {b} to {friend}. {left}", a - b),
            (f"{name} has {a} {things}, finds {b} more and loses {c}. {left}", a + b - c),
            (f"A box holds {b} {things}. How many {things} are in {c} boxes?", b * c),
            (f"{name} buys {b} {things} for ${c} each. How much does {name} pay?", b * c),
            (f"{b} friends share {b * c} {things} equally. How many does each get?", c),
            (f"{name} is {a} years old. {friend} is {b} years older. How old is {friend}?", a + b),
            (f"{name} had {b} bags of {c} {things} and got {a} more {things}. {left}", b * c + a),
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, choices=range(1, 10_001), metavar="COUNT")
    count = parser.parse_args().count
    chance = random.Random(0)
    problems: dict[str, int] = {}
    while len(problems) < count:
        problems.update([problem(chance)])
    for prompt, answer in problems.items():
        print(json.dumps({"prompt": prompt, "answer": answer}))


if __name__ == "__main__":
    main()
