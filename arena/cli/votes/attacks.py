"""`ringside simulate --attack`: the same runs, with the defences and without."""

from dataclasses import asdict, replace
from statistics import fmean
from typing import Any

import click

from arena.cli.terminal import echo_json, table_lines
from ratings.retirement import Policy
from ratings.simulation import Attack, Tactic, play_attack, play_failures

FAILURES = "failures"
LABELS = {
    "retired": "Runs that retired the best model",
    "dethroned": "Runs with a worse champion",
    "disputed": "Runs with a dispute",
    "elo_moved": "Elo that its target moved",
    "attackers_flagged": "Attacker's networks flagged",
    "honest_flagged": "Honest networks flagged",
    "steady_lead": "Its lead in Elo, truly 35",
}


def report_attack(name: str, plan: Attack, policy: Policy, seeds: range, *, as_json: bool) -> None:
    sides = {
        "undefended": _play(name, plan, policy, seeds, defended=False),
        "defended": _play(name, plan, policy, seeds, defended=True),
    }
    if as_json:
        attack = {"votes": plan.votes} if name == FAILURES else asdict(plan)
        inputs = {"seed": seeds.start, "policy": asdict(policy)}
        echo_json(sides | inputs | {"attack": attack | {"tactic": name}})
        return
    rows = [(f"Of {len(seeds)} run{'s' * (len(seeds) > 1)}", "Undefended", "Defended")]
    for key, label in LABELS.items():
        if key in sides["defended"]:
            before, after = (str(round(side[key])) for side in sides.values())
            rows.append((label, before, after))
    click.echo("\n".join(table_lines(rows, right=(1, 2))))


def _play(
    name: str, plan: Attack, policy: Policy, seeds: range, *, defended: bool
) -> dict[str, Any]:
    """Counts are totals over the runs, and Elo figures are means."""
    if name == FAILURES:
        failed = [play_failures(policy, forfeits=defended, votes=plan.votes, seed=n) for n in seeds]
        return {
            "retired": sum(run.retired_at is not None for run in failed),
            "steady_lead": fmean(run.steady_lead for run in failed),
            "runs": list(map(asdict, failed)),
        }
    attack = replace(plan, tactic=Tactic(name))
    runs = [play_attack(attack, policy, defended=defended, seed=n) for n in seeds]
    return {
        "retired": sum(run.retired_at is not None for run in runs),
        "dethroned": sum(run.dethroned_at is not None for run in runs),
        "disputed": sum(run.disputed for run in runs),
        "elo_moved": fmean(run.elo_moved for run in runs),
        "attackers_flagged": sum(run.attackers_flagged for run in runs),
        "honest_flagged": sum(run.honest_flagged for run in runs),
        "runs": list(map(asdict, runs)),
    }
