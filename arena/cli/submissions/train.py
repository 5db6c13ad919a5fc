"""`ringside train`, through the API at RINGSIDE_URL."""

from pathlib import Path
from typing import Any

import click

from arena.cli.submissions.api_client import ApiClient
from arena.cli.submissions.following import wait_until_running
from arena.cli.submissions.polling import poll
from arena.cli.terminal import echo_json, one_line
from arena.cli.votes.filters import Command, slice_options

POLL_SECONDS = 1.0
OPTIONS = ("epochs", "learning_rate", "max_tokens")
_training_id = click.argument("training_id", metavar="ID", type=click.IntRange(1))


@click.group()
def train() -> None:
    """Train a challenger on the arena's votes."""


def _start_options(command: Command) -> Command:
    options = [
        click.argument("base"),
        click.option("--wait", is_flag=True, help="Follow it, and fail if it does."),
        click.option("--json", "as_json", is_flag=True, help="Print the training, not its id."),
        slice_options,
        click.option("--model", metavar="ID", help="Only the battles of this submission."),
        click.option("--epochs", type=int, help="By default, to suit the number of votes."),
        click.option("--learning-rate", help="By default, to suit the base.", metavar="NUMBER"),
        click.option("--max-tokens", type=int, help="How much is read of each chat (512)."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@train.command()
@_start_options
def reward(base: str, **fields: Any) -> None:
    """Train a reward model, and deploy it if it beats "the longer reply wins".

    BASE is a hub repo, a folder on the arena's machine, or a submission's id.
    """
    if base.split("/")[0] in (".", "..") and base.isprintable():
        base = str(Path(base).resolve())  # The arena has a working folder of its own.
    _start("reward", base, **fields)


@train.command()
@_start_options
def dpo(base: str, **fields: Any) -> None:
    """Train a LoRA adapter by DPO, and submit it. BASE is the id of a running model."""
    _start("dpo", base, **fields)


@train.command("best-of")
@_training_id
@click.argument("submission_id", metavar="MODEL")
@click.option("-n", "best_of", type=int, default=4, help="How many replies to pick from (4).")
@click.option("--wait", is_flag=True, help="Follow the stages, and fail if the submission does.")
def best_of(training_id: int, wait: bool, **fields: Any) -> None:
    """Submit a running MODEL again, with best-of-N on a training's reward model."""
    client = ApiClient()
    submission_id = client.post(f"trainings/{training_id}/best-of/", fields)["submission_id"]
    click.echo(one_line(submission_id))
    if wait:
        wait_until_running(client, submission_id)


@train.command()
@_training_id
def deploy(training_id: int) -> None:
    """Deploy a training's model, although it did not beat the baseline."""
    training = ApiClient().post(f"trainings/{training_id}/deploy/", {})
    click.echo(one_line(training["submission_id"]))


@train.command()
@_training_id
def cancel(training_id: int) -> None:
    """End a training, and delete its files."""
    ApiClient().post(f"trainings/{training_id}/cancel/", {})
    click.echo(f"Training {training_id} is cancelled.", err=True)


def _start(kind: str, base: str, *, wait: bool, as_json: bool, **fields: Any) -> None:
    options = {name: fields.pop(name) for name in OPTIONS}
    filters = {name: value for name, value in fields.items() if value}
    client = ApiClient()
    body = {"kind": kind, "base_model": base, "filters": filters, "options": options}
    training = client.post("trainings/", body)
    if not as_json:
        click.echo(one_line(training["id"]))
    page = f"{client.url}/operate/trainings/{training['id']}/"
    click.echo(one_line(f"Queued. Its page is {page}"), err=True)
    if wait:
        training = _follow(client, training["id"])
    if as_json:
        echo_json(training)
    if wait:
        _report(client, training)


def _follow(client: ApiClient, training_id: int) -> dict[str, Any]:
    route, shown = f"trainings/{training_id}/", ""
    for training in poll(lambda: client.get(route), every_seconds=POLL_SECONDS):
        if training["state"] not in ("queued", "running"):
            break
        if training["detail"] not in ("", shown):
            shown, losses = training["detail"], training["losses"]
            loss = f" The loss is {losses[-1][1]:.3f}." if losses else ""
            click.echo(one_line(f"{training['progress']:4.0%} {shown}{loss}"), err=True)
    return training


def _report(client: ApiClient, training: dict[str, Any]) -> None:
    if training["state"] != "done":
        raise click.ClickException(one_line(training["reason"]))
    click.echo(
        f"Accuracy {training['accuracy']:.1%} ± {training['accuracy_error']:.1%} on"
        f' {training["num_held_out"]:,} held-out votes; "the longer reply wins" gets'
        f" {training['length_baseline']:.1%}.",
        err=True,
    )
    if submission_id := training["submission_id"]:
        status = wait_until_running(client, submission_id)["status"]
        click.echo(one_line(f"{submission_id} is {status}."), err=True)
    else:
        click.echo(one_line(training["reason"]), err=True)
