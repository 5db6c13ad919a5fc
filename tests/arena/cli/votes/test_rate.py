import csv
import json
import random
import subprocess
import sys

import pytest
from click.testing import CliRunner

from arena.cli import main
from tests.support import REPOSITORY, public_data

HEADER = "model_a,model_b,winner"
VOTES = ["heron,wren,heron"] * 30 + ["heron,wren,wren"] * 10


@pytest.fixture
def rate(tmp_path):
    def run(rows, *options, header=HEADER):
        path = tmp_path / "votes.csv"
        path.write_text("\n".join([header, *rows]), encoding="utf-8")
        return CliRunner().invoke(main, ["rate", str(path), *map(str, options)], color=True)

    return run


def ratings_of(result):
    return {row["model"]: row["elo_rating"] for row in json.loads(result.stdout)["results"]}


def test_json_goes_to_stdout_and_skips_to_stderr(rate):
    result = rate([*VOTES, "wren,wren,tie"], "--json")
    report = json.loads(result.stdout)
    assert (report["num_battles"], report["skipped"]) == (40, {"same_model": 1})
    assert ratings_of(result) == pytest.approx({"heron": 1095.4, "wren": 904.6}, abs=3)
    assert result.stderr == "Skipped: 1 same_model.\n"


def test_the_table_lists_the_best_model_first(rate):
    first = rate(VOTES).stdout.splitlines()[1].split()
    assert (first[0], first[2], first[-2:]) == ("1", "heron", ["30-0-10", "75.0%"])


def test_files_of_different_layouts_are_pooled(rate, tmp_path):
    other = tmp_path / "other"
    other.write_text('{"left": "wren", "right": "ibis", "winner": "tie"}')
    assert json.loads(rate(VOTES, other, "--json").stdout)["num_battles"] == 41


def test_an_anchor_may_have_an_equals_sign_in_its_name(rate):
    result = rate([*VOTES, "wren,t=1,tie"], "--json", "--anchor", "t=1=1500")
    assert ratings_of(result)["t=1"] == pytest.approx(1500)


def test_an_anchor_may_be_any_finite_rating(rate):
    result = rate(VOTES, "--json", "--anchor", "heron=1e6")
    assert ratings_of(result)["heron"] == pytest.approx(1e6)


def test_groups_that_never_met_are_shown_apart(rate):
    result = rate([*VOTES, "ibis,lark,ibis"])
    assert "2 groups that never met" in result.stderr
    assert (
        result.stdout.index("wren") < result.stdout.index("Group 2") < result.stdout.index("ibis")
    )


def test_a_category_filters_the_votes(rate):
    rows = ["heron,wren,a,Code", "heron,ibis,a,poems"]
    result = rate(rows, "--json", "--category", "code", header=f"{HEADER},category")
    assert set(ratings_of(result)) == {"heron", "wren"}


def test_style_control_discounts_wins_by_length(rate):
    rng = random.Random(0)
    rows = []
    for _ in range(600):
        sizes = (400, 40) if rng.random() < 0.8 else (40, 400)
        winner = "a" if rng.random() < sizes[0] / 500 else "b"
        rows.append(f"heron,wren,{winner},{'x' * sizes[0]},{'x' * sizes[1]}")
    header = f"{HEADER},response_a,response_b"
    plain = ratings_of(rate(rows, "--json", header=header))
    controlled = ratings_of(rate(rows, "--json", "--style-control", header=header))
    assert controlled["heron"] < plain["heron"] - 30


def test_a_rigger_is_reported_and_excluded_only_on_request(rate):
    rng = random.Random(0)
    rows = [f"heron,wren,{rng.choice('aaab')},u{n % 40}" for n in range(400)]
    rows += ["heron,wren,wren,rigger"] * 40
    reported = rate(rows, "--json", header=f"{HEADER},voter")
    excluded = rate(rows, "--json", "--exclude-flagged", header=f"{HEADER},voter")
    assert "Flagged voter rigger" in reported.stderr
    assert json.loads(reported.stdout)["num_battles"] == 440
    assert json.loads(excluded.stdout)["skipped"] == {"flagged_voter": 40}


def test_names_are_inert_in_the_terminal(rate):
    output = rate(["[red]x[/],\x1b[2Jy\u202e,tie"]).output
    assert "[red]x[/]" in output
    assert r"\x1b[2Jy\u202e" in output


def test_names_that_look_alike_are_pointed_out(rate):
    assert "differ only in case" in rate([*VOTES, "Heron,wren,tie"]).stderr


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (["heron,wren,ibis"], [], "votes.csv, row 2: winner is 'ibis'"),
        ([], [], "No votes to rate"),
        (VOTES, ["missing.csv"], "missing.csv: cannot be read"),
        (VOTES, ["--anchor", "heron"], "NAME=RATING"),
        (VOTES, ["--anchor", "heron=nan"], "NAME=RATING"),
        (VOTES, ["--anchor", "ibis=1000"], "ibis"),
        (VOTES, ["--category", "code"], "40 other_category"),
        (VOTES, ["--style-control"], "tyle"),
    ],
)
def test_bad_input_exits_2_with_one_line(rate, rows, options, message):
    result = rate(rows, *options)
    assert (result.exit_code, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert message in line


def test_a_pipe_is_rated_without_loading_django():
    command = [sys.executable, "-X", "importtime", "-m", "arena.cli", "rate", "/dev/stdin"]
    votes = "\n".join([HEADER, *VOTES])
    result = subprocess.run(command, input=votes, capture_output=True, text=True, cwd=REPOSITORY)
    assert "40 battles" in result.stdout
    assert "django" not in result.stderr


def test_real_human_votes_give_the_reference_ratings():
    votes = public_data("llmfao-crowd-comparisons.csv")
    with public_data("llmfao-ratings.csv").open() as file:
        expected = {row["model"]: float(row["rating"]) for row in csv.DictReader(file)}
    result = CliRunner().invoke(main, ["rate", str(votes), "--json"])
    assert ratings_of(result) == pytest.approx(expected, abs=1)
