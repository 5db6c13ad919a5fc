"""`ringside simulate`: try a policy on models of known strength."""

from collections.abc import Callable
from dataclasses import asdict, fields
from pathlib import Path
from statistics import median
from typing import Any

import click
from click.core import ParameterSource
from rich.console import Console
from rich.progress import track

from arena.cli.terminal import echo_json, table_lines
from arena.cli.votes.attacks import FAILURES, report_attack
from ratings import InvalidInput
from ratings.retirement import Policy
from ratings.simulation import Attack, Outcome, Scenario, Tactic
from ratings.simulation import simulate as play

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
POLICY_HELP = {
    "auto_retire": "Retire models at all.",
    "keep_best": "How many of the best models stay.",
    "confidence": "How sure a retirement must be.",
    "min_battles": "Battles before a model can retire.",
    "min_voters": "Distinct sources before a model can retire.",
    "battle_budget": "Battles after which a model outside the best retires unproven.",
}
SCENARIO_HELP = {
    "models": "Models at the start.",
    "arrivals": "Models that arrive later, at even intervals.",
    "spread": "Standard deviation of the true ratings, in Elo.",
    "votes": "Votes in each run.",
    "tie_rate": "Share of votes that are ties.",
    "voters": "Voters, not counting riggers.",
    "guests": "Voters and riggers are guests on a network each, not trusted accounts.",
    "careless_share": "Share of the voters who vote at random.",
    "riggers": "Accounts that always vote for one model.",
    "rigged_share": "Share of the votes that riggers cast.",
    "limit_skips": "Limit how often a voter can skip a battle.",
    "free_skips": "Skips that a new voter has.",
    "votes_per_skip": "Votes that earn another skip.",
    "detect_rigging": "Exclude the votes of flagged voters.",
    "max_share": "Largest share of battles for one model; 0 pairs uniformly.",
    "check_every": "Votes between recomputes.",
}
ATTACK_HELP = {
    "networks": "With --attack: the attacker's networks; 0 is a fresh one for each vote.",
    "honest_votes": "With --attack: honest votes before it.",
    "honest_networks": "With --attack: the networks that cast them.",
}


def options_from(settings: type, helps: dict[str, str]) -> Callable[[Any], Any]:
    """An option for each described field of a dataclass, with the field's default."""

    def decorate(command: Any) -> Any:
        for field in reversed([each for each in fields(settings) if each.name in helps]):
            name, default = field.name.replace("_", "-"), field.default
            command = click.option(
                f"--{name}/--no-{name}" if isinstance(default, bool) else f"--{name}",
                type=int if default is None else type(default),
                default=default,
                show_default=True,
                help=helps[field.name],
            )(command)
        return command

    return decorate


@click.command()
@options_from(Policy, POLICY_HELP)
@options_from(Scenario, SCENARIO_HELP)
@click.option(
    "--attack",
    type=click.Choice([*map(str, Tactic), FAILURES]),
    help="Play this attack on a small arena for --votes votes, with and without the defences.",
)
@options_from(Attack, ATTACK_HELP)
@click.option(
    "--runs",
    type=click.IntRange(1, 1000),
    default=1,
    show_default=True,
    help="Arenas to play, with consecutive seeds.",
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every run in full.")
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Chart the first run in a .png, .svg or .pdf file.",
)
def simulate(
    runs: int, seed: int, as_json: bool, plot: Path | None, attack: str | None, **settings: Any
) -> None:
    """Play a policy against models of known strength."""
    refuse_idle_options(attack)
    try:
        policy = Policy(**{name: settings[name] for name in POLICY_HELP})
        scenario = Scenario(**{name: settings[name] for name in SCENARIO_HELP})
        plan = Attack(votes=scenario.votes, **{name: settings[name] for name in ATTACK_HELP})
    except InvalidInput as error:
        raise click.UsageError(str(error)) from None
    if attack:
        report_attack(attack, plan, policy, range(seed, seed + runs), as_json=as_json)
        return
    if plot:
        check_plot_path(plot)
    console = Console(stderr=True)
    seeds = track(
        range(seed, seed + runs),
        "Simulating",
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    outcomes = [play(scenario, policy, seed=each) for each in seeds]
    summary = summarise(scenario, outcomes)
    if as_json:
        inputs = {"seed": seed, "policy": asdict(policy), "scenario": asdict(scenario)}
        echo_json(summary | inputs | {"runs": list(map(asdict, outcomes))})
    else:
        click.echo(describe(summary, scenario, outcomes))
    if plot:
        save_plot(outcomes[0], plot)


def refuse_idle_options(attack: str | None) -> None:
    """An option that would change nothing must not look as if it had."""
    idle = [] if attack in list(Tactic) else list(ATTACK_HELP)
    if attack:
        idle += [name for name in (*SCENARIO_HELP, "plot") if name != "votes"]
    context = click.get_current_context()
    for name in idle:
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT:
            where = f"with --attack {attack}" if attack else "without --attack"
            raise click.UsageError(f"--{name.replace('_', '-')} does nothing {where}.")


def summarise(scenario: Scenario, outcomes: list[Outcome]) -> dict[str, Any]:
    """Counts are totals over the runs; `rank_error` and `rigged_elo` are means."""
    retirements = [each for outcome in outcomes for each in outcome.retirements]
    battles = [each.battles for each in retirements]
    return {
        "votes_spent": scenario.votes * len(outcomes),
        "votes_on_losers": sum(each.votes_on_losers for each in outcomes),
        "retirements": len(retirements),
        "wrong_retirements": sum(each.wrong for each in retirements),
        "median_battles_to_retire": median(battles) if battles else None,
        "rank_error": sum(each.history[-1].rank_error for each in outcomes) / len(outcomes),
        "riggers_flagged": sum(each.riggers_flagged for each in outcomes),
        "others_flagged": sum(each.others_flagged for each in outcomes),
        "rigged_elo": sum(each.rigged_elo for each in outcomes) / len(outcomes),
    }


def describe(summary: dict[str, Any], scenario: Scenario, outcomes: list[Outcome]) -> str:
    runs, battles = len(outcomes), summary["median_battles_to_retire"]
    arrived = runs * (scenario.models + scenario.arrivals)
    flagged = f"{summary['others_flagged']} of {runs * scenario.voters}"
    figures = {
        "Votes spent": f"{summary['votes_spent']:,}",
        "Of those, on losers": f"{summary['votes_on_losers']:,}",
        "Models retired": f"{summary['retirements']} of {arrived}",
        "Wrong retirements": summary["wrong_retirements"],
        "Median battles to retire": "none retired" if battles is None else f"{battles:,.0f}",
        "Rank error": f"{summary['rank_error']:.2f} places",
        "Other voters flagged" if scenario.riggers else "Voters flagged": flagged,
    }
    if scenario.riggers:
        figures["Riggers flagged"] = f"{summary['riggers_flagged']} of {runs * scenario.riggers}"
        figures["Elo gained by rigging"] = f"{summary['rigged_elo']:.1f}"
    lines = table_lines(list(figures.items()))
    if runs == 1 and outcomes[0].retirements:
        rows = [("Retired", "True rating", "At vote", "Battles", "")]
        for each in outcomes[0].retirements:
            numbers = f"{each.true_rating:.0f}", f"{each.vote:,}", f"{each.battles:,}"
            rows.append((each.model, *numbers, "wrongly" if each.wrong else ""))
        lines += ["", *table_lines(rows, right=(1, 2, 3))]
    return "\n".join(lines)


def check_plot_path(path: Path) -> None:
    if path.suffix.lower() not in PLOT_SUFFIXES:
        raise click.UsageError(f"--plot needs a file ending in {', '.join(PLOT_SUFFIXES)}.")
    if not path.parent.is_dir():
        raise click.UsageError(f"--plot: there is no folder {path.parent}.")


def save_plot(outcome: Outcome, path: Path) -> None:
    from ratings.simulation.plot import plot  # Matplotlib is slow to import.

    try:
        plot(outcome, path)
    except OSError as error:
        raise click.FileError(str(path), error.strerror) from None
