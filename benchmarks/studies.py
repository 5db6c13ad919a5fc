"""How often `compare` parts equal models, and how near `votes_left` comes. Not timed."""

from ratings.simulation.studies import Panel, estimate_over_truth, false_winners

SEEDS = 200
EQUALS = [
    Panel(prompts=prompts, voters=voters, effects=effects, tastes=tastes)
    for prompts, voters, effects, tastes in [
        (200, 10, 150, 60),
        (50, 10, 150, 60),
        (30, 30, 150, 150),
        (13, 100, 150, 60),
        (3, 60, 150, 60),
        (500, 4, 150, 60),
        (500, 3, 150, 100),
        (500, 2, 150, 60),
    ]
]
EQUALS += [Panel(100, 10, effects=150, tastes=each, one_after_another=True) for each in (60, 100)]
UNEQUALS = [
    Panel(prompts, voters, effects=150, tastes=40, gap=gap, most_votes=4000)
    for prompts, voters, gap in [(2000, 10, 60), (300, 20, 70), (100, 20, 100)]
]


def main() -> None:
    for panel in EQUALS:
        print(f"{panel}: a winner in {false_winners(panel, SEEDS):.1%}", flush=True)
    for panel in UNEQUALS:
        ratio = estimate_over_truth(panel, 100, asked_after=60)
        print(f"{panel}: votes_left is {ratio:.2f} of the truth", flush=True)


if __name__ == "__main__":
    main()
