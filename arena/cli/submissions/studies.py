"""`ringside study` and `ringside compare`, through the API at RINGSIDE_URL."""

import math
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from arena.cli.errors import BadInput
from arena.cli.submissions.api_client import ApiClient
from arena.cli.submissions.polling import poll
from arena.cli.terminal import echo_json, one_line

POLL_SECONDS = 2.0
EXIT_CODES = {"b": 0, "equivalent": 0, "a": 1, "undecided": 3}
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


class ListsCommand(click.Command):
    """Reads `--outputs a.csv b.csv` as that option twice, which click cannot do itself."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelled_out: list[str] = []
        option = ""
        for word in args:
            if word.startswith("-"):
                option = word if word in ("--outputs", "--model") else ""
            elif option and spelled_out[-1] != option:
                spelled_out.append(option)
            spelled_out.append(word)
        return super().parse_args(ctx, spelled_out)


@click.command(cls=ListsCommand)
@click.argument("prompts", type=_FILE, required=False)
@click.option("--outputs", type=_FILE, multiple=True, metavar="FILE...", help="Stored replies.")
@click.option("--model", "submissions", multiple=True, metavar="ID...", help="Models in the arena.")
@click.option("--name", help="Voters see it. By default, the name of the prompts' file.")
@click.option("--question", help='Such as "Which is more accurate?"')
@click.option("--reason", "reasons", multiple=True, help="Something that a voter may tick.")
@click.option("--votes-per-pair", type=int, help="By default, one from each voter.")
@click.option("--judge", metavar="ID", help="A submission, or `arena` for the evaluations' judge.")
@click.option("--rubric", help="What the judge goes by.")
@click.option("--partial", is_flag=True, help="Do without the rows that do not match.")
@_json
def study(prompts: Path | None, outputs: tuple[Path, ...], as_json: bool, **fields: Any) -> None:
    """Make a study, and print the link for its voters.

    Without PROMPTS, the prompts are those of the first file of outputs.
    """
    if not (prompts or outputs):
        raise BadInput("Name a file of prompts, or files of outputs after --outputs.")
    fields["name"] = fields["name"] or (prompts.stem if prompts else "Study")
    client, paths = ApiClient(), [("prompts", prompts), *(("outputs", each) for each in outputs)]
    with ExitStack() as stack:
        files = [
            (field, (_file_name(path, outputs), stack.enter_context(path.open("rb"))))
            for field, path in paths
            if path
        ]
        made = client.upload("studies/", fields, files)
    if as_json:
        return echo_json(made)
    models = one_line(", ".join(made["models"]))
    click.echo(f"Study {made['id']} compares {models}.", err=True)
    click.echo(f"Its report is at {client.url}/studies/{made['id']}/. Voters go to:", err=True)
    return click.echo(one_line(made["link"]))


@click.command()
@click.argument("a")
@click.argument("b")
@click.option("--study", type=int, metavar="ID", help="Use this study's votes, not the board's.")
@click.option("--margin", type=float, help="Elo within which two models are equivalent (20).")
@click.option(
    "--filter",
    "filters",
    type=(str, str),
    multiple=True,
    metavar="NAME VALUE",
    help="One of the board's filters, such as: category code.",
)
@click.option("--wait", is_flag=True, help="Wait for a verdict.")
@click.option("--timeout", type=click.FloatRange(0), metavar="SECONDS", help="Wait no longer.")
@_json
def compare(
    filters: tuple[tuple[str, str], ...],
    wait: bool,
    timeout: float | None,
    as_json: bool,
    **query: Any,
) -> None:
    """Say whether model B is at least as good as model A.

    Exits 0 if B is better or equivalent, 1 if A is better, 3 while undecided, and 2 on an error.
    """
    seconds = timeout if timeout is not None else math.inf if wait else 0
    try:
        found = _poll(ApiClient(), dict(filters) | query, deadline=time.monotonic() + seconds)
    except click.ClickException as error:
        # Its usual status is 1, which would pass for a verdict.
        raise BadInput(error.message) from None
    if as_json:
        echo_json(found)
    else:
        click.echo(one_line(" ".join(_sentences(found, query["a"], query["b"]))))
    click.get_current_context().exit(EXIT_CODES[found["verdict"]])


def _poll(client: ApiClient, query: dict[str, Any], *, deadline: float) -> dict[str, Any]:
    for found in poll(
        lambda: client.get("compare/", **query), every_seconds=POLL_SECONDS, deadline=deadline
    ):
        if found["verdict"] != "undecided" or found.get("final") or time.monotonic() >= deadline:
            break
    return found


def _sentences(found: dict[str, Any], a: str, b: str) -> list[str]:
    verdicts = {"a": f"{a} is better.", "b": f"{b} is better.", "equivalent": "Equivalent."}
    sentences = [verdicts.get(found["verdict"], "Undecided.")]
    if found["gap"] is None:
        return [*sentences, "No votes connect the two yet."]
    gap, lower, upper = (round(found[name]) for name in ("gap", "lower", "upper"))
    if gap < 0:
        a, b, gap, lower, upper = b, a, -gap, -upper, -lower
    sentences.append(f"{a} is {gap} Elo ahead of {b}, with an interval from {lower} to {upper}.")
    needs = {"votes": "votes_left", "voters": "voters_needed", "prompts": "prompts_needed"}
    if more := [f"{what}: {found[name]:,}" for what, name in needs.items() if found.get(name)]:
        sentences.append(f"Still needed, roughly: {', '.join(more)}.")
    return [*sentences, "Only the judge voted."] if found.get("judge_only") else sentences


def _file_name(path: Path, outputs: tuple[Path, ...]) -> str:
    """`old/outputs.csv` and `new/outputs.csv` are told apart by their folders."""
    is_shared = sum(each.name == path.name for each in outputs) > 1
    return f"{path.absolute().parent.name}-{path.name}" if is_shared else path.name
