"""Commands that look at and manage submissions, through the API at RINGSIDE_URL."""

import json
import sys
from collections.abc import Iterator
from typing import Any

import click

from arena.cli.submissions.api_client import ApiClient, submission_route
from arena.cli.submissions.following import StageReport, follow, wait_until_running
from arena.cli.terminal import echo_json, echo_table, inert, one_line

_id = click.argument("submission_id")
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_reason = click.option("--reason", default="", help="Why. Anyone can read it.")
_wait = click.option("--wait", is_flag=True, help="Follow the stages to their end.")


@click.command("list")
@click.option("--mine", is_flag=True, help="Only your own.")
@click.option("--status", help="Only those with this status, such as deployed.")
@_json
def list_submissions(mine: bool, status: str | None, as_json: bool) -> None:
    """List submissions, the newest first."""
    rows = list(ApiClient().rows("submissions/", mine=mine, status=status))
    if as_json:
        echo_json(rows)
    elif rows:
        header = ["SUBMISSION", "STATUS", "TYPE", "DEVELOPER", "RANK", "RATING", "BATTLES"]
        echo_table([header, *map(_summary, rows)])
    else:
        click.echo("There are none. `ringside submit REPO` adds one.", err=True)


@click.command()
@_id
@_json
def show(submission_id: str, as_json: bool) -> None:
    """Print a submission's fields."""
    submission = ApiClient().get(submission_route(submission_id))
    if as_json:
        echo_json(submission)
    else:
        echo_table(list(_flattened(submission)))


@click.command()
@_id
@click.option("-f", "--follow", "follows", is_flag=True, help="Go on until its stages end.")
@_json
def logs(submission_id: str, follows: bool, as_json: bool) -> None:
    """Print the logs of your submission's stages."""
    client = ApiClient()
    if follows:
        follow(client, submission_id, err=as_json)
    stages = client.rows(submission_route(submission_id, "logs"))
    if as_json:
        echo_json(list(stages))
    elif not follows:
        report = StageReport()
        for stage in stages:
            for line in report.new_lines(stage):
                click.echo(line)


@click.command()
@_id
@click.argument("message", required=False)
@click.option("--memory", default="", help="Who the bot is.")
@click.option("--prompt", default="", help="The scene, or example dialogue.")
@click.option("--bot-name", default="Assistant", show_default=True)
@click.option("--user-name", default="User", show_default=True)
@click.option("--show-input", is_flag=True, help="Also print the model's input, on stderr.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each reply.")
def chat(
    submission_id: str, message: str | None, show_input: bool, as_json: bool, **persona: str
) -> None:
    """Chat with your submission.

    Without MESSAGE, each line of stdin is the next message of one conversation.
    """
    client, route = ApiClient(), submission_route(submission_id, "chat")
    history = []
    for text in _typed_messages() if message is None else [message]:
        history.append({"sender": persona["user_name"], "message": text})
        reply = client.post(route, {**persona, "chat_history": history})
        history.append({"sender": persona["bot_name"], "message": reply["model_output"]})
        if reply.get("cut_message"):
            click.echo("The message was too long, so the model read only its end.", err=True)
        if show_input:
            click.echo(inert(reply["model_input"]), err=True)
        click.echo(json.dumps(reply) if as_json else inert(reply["model_output"]))


@click.command()
@_id
@_reason
@_json
def deactivate(submission_id: str, reason: str, as_json: bool) -> None:
    """Take a submission out of the battles. Its files stay."""
    route = submission_route(submission_id, "deactivate")
    _echo_outcome(ApiClient().post(route, {"reason": reason}), as_json)


@click.command()
@_id
@_reason
@_wait
@_json
def activate(submission_id: str, reason: str, wait: bool, as_json: bool) -> None:
    """Deploy an inactive submission again."""
    client = ApiClient()
    last_run = _last_run(client, submission_id)
    submission = client.post(submission_route(submission_id, "activate"), {"reason": reason})
    if wait:
        submission = wait_until_running(client, submission_id, after_run=last_run)
    _echo_outcome(submission, as_json)


@click.command()
@_id
@_reason
@_wait
@click.option("-y", "--yes", is_flag=True, help="Do not ask first. Scripts are never asked.")
@_json
def teardown(submission_id: str, reason: str, wait: bool, yes: bool, as_json: bool) -> None:
    """Stop a submission for good and delete its files. Its votes stay."""
    client = ApiClient()
    last_run = _last_run(client, submission_id)
    if not yes and sys.stdin.isatty():
        click.confirm(f"Tear down {submission_id} for good?", abort=True, err=True)
    submission = client.post(submission_route(submission_id, "teardown"), {"reason": reason})
    if wait:
        submission = follow(client, submission_id, err=True, after_run=last_run)
    _echo_outcome(submission, as_json)


def _summary(row: dict[str, Any]) -> list[object]:
    rating = None if row["elo_rating"] is None else round(row["elo_rating"])
    names = ("submission_id", "status", "submission_type", "developer_uid", "rank")
    return [*(row[name] for name in names), rating, row["num_battles"]]


def _flattened(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Each value under its dotted name. Empty ones are left out."""
    if isinstance(value, list) and all(isinstance(part, dict) for part in value):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for name, part in value.items():
            yield from _flattened(part, f"{path}.{name}".lstrip("."))
    elif value not in (None, ""):
        yield path, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _typed_messages() -> Iterator[str]:
    stdin = click.open_file("-", errors="replace")
    if stdin.isatty():
        click.echo("Type a message. Ctrl-D ends the chat.\n> ", nl=False, err=True)
    for line in stdin:
        if line.strip():
            yield line.strip()
        if stdin.isatty():
            click.echo("> ", nl=False, err=True)


def _last_run(client: ApiClient, submission_id: str) -> int:
    stages = client.rows(submission_route(submission_id, "logs"))
    return max((stage["run"] for stage in stages), default=0)


def _echo_outcome(submission: dict[str, Any], as_json: bool) -> None:
    if as_json:
        echo_json(submission)
        return
    status = "being torn down" if submission["is_tearing_down"] else submission["status"]
    click.echo(one_line(f"{submission['submission_id']} is {status}."))
