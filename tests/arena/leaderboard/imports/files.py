"""Vote files of invented models and voters."""

import csv
import random

HEADER = ["model_a", "model_b", "winner", "voter", "category", "timestamp"]


def write_csv(path, rows, header=HEADER):
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(rows)
    return str(path)


def honest_rows(count, *, models=4, voters=20, seed=0):
    """Each model is a little stronger than the one before it."""
    rng = random.Random(seed)
    for number in range(count):
        a, b = rng.sample(range(models), 2)
        winner = "model_a" if rng.random() < 1 / (1 + 10 ** ((b - a) / models)) else "model_b"
        voter, category = f"voter{rng.randrange(voters)}", rng.choice(["maths", "poems"])
        yield f"model{a}", f"model{b}", winner, voter, category, 1_700_000_001 + number


def rigged_rows(count):
    """With only one rival, a favour to model0 would look the same as spite against that rival."""
    for number in range(count):
        rival = f"model{2 + number % 2}"
        yield "model0", rival, "model_a", "rigger", "maths", 1_800_000_001 + number


def beatings(winners, loser, count):
    """Each vote has a voter of its own, so none is taken for a rigger."""
    for winner in winners:
        for number in range(count):
            yield winner, loser, "model_a", f"{winner}-{loser}-{number}", "", 1_700_000_001 + number
