from pathlib import Path

from matplotlib.figure import Figure

from ratings.simulation.arena import Outcome


def plot(outcome: Outcome, path: Path) -> None:
    """Writes the chart in the format that the file's suffix names."""
    figure = Figure(figsize=(8, 9), layout="constrained")
    active, error, spent = figure.subplots(3)
    votes = [point.vote for point in outcome.history]
    active.step(
        votes,
        [point.active_models for point in outcome.history],
        where="post",
        label="in the arena",
    )
    active.step(
        votes,
        [point.wrong_retirements for point in outcome.history],
        where="post",
        color="C3",
        label="wrongly retired",
    )
    active.set(title="Models", xlabel="votes")
    active.yaxis.get_major_locator().set_params(integer=True)
    active.legend()
    error.plot(votes, [point.rank_error for point in outcome.history])
    error.set(title="Rank error", xlabel="votes", ylabel="mean places off", ylim=(0, None))
    for wrong, label, colour, marker in (
        (False, "rightly", "C0", "o"),
        (True, "wrongly", "C3", "X"),
    ):
        retired = [each for each in outcome.retirements if each.wrong == wrong]
        ratings, battles = (
            [each.true_rating for each in retired],
            [each.battles for each in retired],
        )
        spent.scatter(ratings, battles, color=colour, marker=marker, label=f"{label} retired")
    spent.set(title="Battles spent on each retired model", xlabel="true rating", ylim=(0, None))
    spent.legend()
    figure.savefig(path)
