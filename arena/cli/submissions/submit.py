import os
from pathlib import Path
from typing import Any

import click

from arena.cli.submissions.api_client import ApiClient
from arena.cli.submissions.following import wait_until_running
from arena.cli.submissions.recipe_file import read_recipe
from arena.cli.terminal import echo_json, one_line


@click.command()
@click.argument("repo_or_yaml")
@click.option("--wait", is_flag=True, help="Follow the stages, and fail if the submission does.")
@click.option("--json", "as_json", is_flag=True, help="Print the submission instead of its id.")
def submit(repo_or_yaml: str, wait: bool, as_json: bool) -> None:
    """Submit a hub repo, or the fields in a YAML file (- for stdin).

    It goes to the arena at RINGSIDE_URL, with RINGSIDE_TOKEN. The new id is printed.
    """
    fields = _fields_of(repo_or_yaml)
    client = ApiClient()
    submission = client.post("submissions/", fields)
    submission_id = one_line(submission["submission_id"])
    if not as_json:
        click.echo(submission_id)
    click.echo(f"Submitted. Its page is {client.url}/submissions/{submission_id}/", err=True)
    if submission_id.startswith("-"):
        click.echo(f"Put -- before this id, as in: ringside show -- {submission_id}", err=True)
    if wait:
        submission = wait_until_running(client, submission_id)
        click.echo(one_line(f"{submission_id} is {submission['status']}."), err=True)
    if as_json:
        echo_json(submission)


def _fields_of(source: str) -> dict[str, Any]:
    # Unlike Path, these answer False to a name that is too long for a file.
    is_file = os.path.exists(source) and not os.path.isdir(source)  # noqa: PTH110, PTH112
    if is_file or source == "-" or source.lower().endswith((".yaml", ".yml", ".json")):
        fields, base = read_recipe(source), Path(source).parent
    else:
        fields, base = {"model_repo": source}, Path()
    repo = fields.get("model_repo")
    # The arena has a working folder of its own.
    if isinstance(repo, str) and repo.split("/")[0] in (".", "..") and repo.isprintable():
        fields["model_repo"] = str((base / repo).resolve())
    return fields
