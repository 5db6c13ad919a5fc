import json

import pytest
from click.testing import CliRunner

from arena.cli import main
from tests.scripted_providers import KEY, scripted_provider


@pytest.fixture
def run(site):
    env = {"RINGSIDE_URL": site.url, "RINGSIDE_TOKEN": site.token, "GROQ_KEY": KEY}
    return lambda line: CliRunner().invoke(main, line, env=env, catch_exceptions=False)


def test_a_providers_models_are_listed_submitted_charged_and_edited(run, site):
    with scripted_provider("groq") as groq:
        run(f"provider add groq --base-url {groq.base_url} --key-env GROQ_KEY --budget 5")
        assert tuple(run("provider models groq").stdout.split()) == groq.models
        added = run(f"provider submit groq {groq.models[0]} --price 2 8 --wait")
        assert added.exit_code == 0, added.output
        run("provider set groq --no-budget")
        run(f"edit {added.stdout.strip()} --name Quick")
    [row] = [row for row in json.loads(run("provider list --json").stdout) if row["name"] == "groq"]
    assert row["monthly_budget_usd"] is None
    assert row["spent_this_month_usd"] > 0.029  # The stress check's five replies.
    assert site.api("GET", f"submissions/{added.stdout.strip()}/")["display_name"] == "Quick"


def test_a_key_given_in_place_of_its_variable_is_not_repeated(run):
    result = run(f"provider add groq --key-env {KEY}")
    assert (result.exit_code, KEY in result.output) == (2, False)
