"""Saved providers, and edits that need no new version, through the API at RINGSIDE_URL."""

import os
from typing import Any
from urllib.parse import quote

import click

from arena.cli.errors import BadInput
from arena.cli.submissions.api_client import ApiClient, submission_route
from arena.cli.submissions.following import wait_until_running
from arena.cli.terminal import echo_json, echo_table, one_line

_DOLLARS = click.FloatRange(0, 1e9)
_name = click.argument("name")
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
# Other users of a machine can read a command's arguments, so a key is never one.
_key = click.option("--key-env", metavar="VARIABLE", help="The variable that holds the API key.")
_url = click.option("--base-url", help="What comes before /chat/completions.")
_budget = click.option(
    "--budget", type=_DOLLARS, metavar="USD", help="The most to spend in a month."
)
_price = click.option(
    "--price", type=(_DOLLARS, _DOLLARS), metavar="IN OUT", help="US dollars for a million tokens."
)
_headers = click.option(
    "--header-env",
    type=(str, str),
    multiple=True,
    metavar="HEADER VARIABLE",
    help="A header, and the variable that holds its value.",
)
HeaderVariables = tuple[tuple[str, str], ...]


@click.group()
def provider() -> None:
    """Connect a provider, and put its models in the arena. For operators."""


@provider.command()
@_name
@click.option("--preset", help="Such as openai or azure, if NAME is not that already.")
@_url
@_key
@_headers
@_budget
def add(name: str, preset: str | None, **options: Any) -> None:
    """Save a provider's address and key."""
    ApiClient().post("providers/", {"name": name, "preset": preset, **_fields(**options)})
    click.echo(f"Saved. `ringside provider models {name}` lists what it offers.", err=True)


@provider.command("set")
@_name
@_url
@_key
@_headers
@_budget
@click.option("--no-budget", is_flag=True, help="Remove the budget.")
def change(name: str, no_budget: bool, **options: Any) -> None:
    """Change a provider's key or budget."""
    changes = _fields(**options) | ({"monthly_budget_usd": None} if no_budget else {})
    _patch(_route(name), changes)


@provider.command("list")
@_json
def list_providers(as_json: bool) -> None:
    """List the providers, with what they have cost this month."""
    rows = list(ApiClient().rows("providers/"))
    if as_json:
        return echo_json(rows)
    figures = (
        [
            row["name"],
            row["preset"],
            f"{row['spent_this_month_usd']:.2f}",
            row["monthly_budget_usd"],
        ]
        for row in rows
    )
    return echo_table([["PROVIDER", "PRESET", "SPENT_USD", "BUDGET_USD"], *figures])


@provider.command()
@_name
@_json
def models(name: str, as_json: bool) -> None:
    """List the chat models that a provider offers."""
    rows = ApiClient().get(f"{_route(name)}models/")["results"]
    if as_json:
        return echo_json(rows)
    if not rows:
        click.echo("It lists none. You can still submit a model by its name.", err=True)
    return echo_table([[row["id"]] for row in rows])


@provider.command()
@_name
@click.argument("model_ids", metavar="MODEL...", nargs=-1, required=True)
@_price
@click.option("--wait", is_flag=True, help="Follow the stages, and fail if a submission does.")
def submit(
    name: str, model_ids: tuple[str, ...], price: tuple[float, float] | None, wait: bool
) -> None:
    """Put a provider's models in the arena, and print their ids."""
    client = ApiClient()
    chosen = [{"id": model, **_priced(price)} for model in model_ids]
    rows = client.post(f"{_route(name)}models/", {"models": chosen})["results"]
    for row in rows:
        click.echo(one_line(row["submission_id"]))
    for row in rows if wait else ():
        wait_until_running(client, row["submission_id"])


@click.command()
@click.argument("submission_id")
@click.option("--name", help="The display name.")
@_price
@_key
def edit(
    submission_id: str, name: str | None, price: tuple[float, float] | None, key_env: str | None
) -> None:
    """Change a submission's name, price or key. It keeps its rating."""
    changes = _priced(price) | ({} if name is None else {"model_name": name})
    if key_env:
        changes["endpoint"] = {"api_key": _secret(key_env)}
    _patch(submission_route(submission_id), changes)


def _patch(route: str, changes: dict[str, Any]) -> None:
    if not changes:
        raise BadInput("Say what to change. --help lists the options.")
    ApiClient().post(route, changes, method="PATCH")
    click.echo("Saved.", err=True)


def _fields(
    base_url: str | None, key_env: str | None, header_env: HeaderVariables, budget: float | None
) -> dict[str, Any]:
    fields = {
        "base_url": base_url,
        "api_key": key_env and _secret(key_env),
        "headers": {header: _secret(variable) for header, variable in header_env} or None,
        "monthly_budget_usd": budget,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _priced(price: tuple[float, float] | None) -> dict[str, Any]:
    return {"price": {"input": price[0], "output": price[1]}} if price else {}


def _secret(variable: str) -> str:
    if not (value := os.environ.get(variable, "").strip()):
        # The name is not repeated, as it may be the key itself.
        raise BadInput(
            "That variable is not set. Give its name, such as OPENAI_API_KEY, with no $."
        )
    return value


def _route(name: str) -> str:
    if "/" in name or not name.strip(".") or not name.isprintable():
        raise BadInput(f"{name!r} is not a provider's name. `ringside provider list` shows them.")
    return f"providers/{quote(name)}/"
