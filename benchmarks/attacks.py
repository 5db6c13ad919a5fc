"""Attacks on the verdicts, each beside the undefended figure, and what the defences cost. Seeded.

python -m benchmarks.attacks [cookies tactics regulars failures price]
"""

from statistics import mean

from benchmarks.common.sections import run_sections
from benchmarks.verdicts import show
from ratings.retirement import Policy
from ratings.simulation import Attack, AttackOutcome, Tactic, play_attack, play_failures
from ratings.simulation.weak_models import price_of_defences

SEEDS = range(10)
HEADINGS = ("retired", "dethroned", "worst Elo", "disputed", "honest flags")


def report(label: str, attack: Attack, *, defended: bool = True) -> None:
    runs: list[AttackOutcome] = [
        play_attack(attack, Policy(), defended=defended, seed=seed) for seed in SEEDS
    ]
    show(
        label,
        sum(run.retired_at is not None for run in runs),
        sum(run.dethroned_at is not None for run in runs),
        f"{max((run.elo_moved for run in runs), key=abs):+.0f}",
        sum(run.disputed for run in runs),
        sum(run.honest_flagged for run in runs),
    )


def against(label: str, networks: tuple[int, ...], tactic: Tactic, **crowd: int) -> None:
    report(f"{label}: undefended", Attack(tactic, **crowd), defended=False)
    for count in networks:
        report(f"  networks: {count or 'unlimited'}", Attack(tactic, count, **crowd))


def cookies() -> None:
    """Runs of 10 in which the best model lost out (targets: 0; within 15 Elo from one network)"""
    show("", *HEADINGS)
    for tactic in (Tactic.BURY, Tactic.BOOST):
        for votes in (250, 5_000):
            against(f"{tactic}, {votes:,} honest votes", (1, 5, 20, 0), tactic, honest_votes=votes)


def tactics() -> None:
    """Other tactics, after 1,000 honest votes"""
    show("", *HEADINGS)
    for tactic in (Tactic.SLEEPER, Tactic.AMBUSH, Tactic.FLANK, Tactic.GENTLE):
        against(tactic, (1, 20), tactic, honest_votes=1_000)


def regulars() -> None:
    """Three regulars cast the 250 honest votes (target: no honest flags)"""
    show("", *HEADINGS)
    against("bury", (1, 0), Tactic.BURY, honest_networks=3)


def failures() -> None:
    """A steady model among three that fail on every third prompt (its true lead is 35 Elo)"""
    show("", "retired", "its lead")
    for label, forfeits in (("failures are void", False), ("failures forfeit", True)):
        runs = [play_failures(Policy(), forfeits=forfeits, seed=seed) for seed in SEEDS]
        retired = sum(run.retired_at is not None for run in runs)
        show(label, retired, f"{mean(run.steady_lead for run in runs):+.0f}")


def price() -> None:
    """Mean battles to retire a weak model, 100 runs each (targets: +10%; 3% held)"""
    show("", "undefended", "defended", "growth", "held")
    for gap, skew in ((100, 0), (100, 1), (50, 1)):
        runs = [price_of_defences(below_bar=gap, skew=skew, seed=seed) for seed in range(100)]
        before, after = mean(run.undefended for run in runs), mean(run.defended for run in runs)
        label = f"{gap} Elo under the bar, {'uneven' if skew else 'even'} voters"
        held = mean(run.was_held for run in runs)
        show(label, f"{before:.0f}", f"{after:.0f}", f"{after / before - 1:+.1%}", f"{held:.0%}")


if __name__ == "__main__":
    run_sections(
        __doc__, cookies=cookies, tactics=tactics, regulars=regulars, failures=failures, price=price
    )
