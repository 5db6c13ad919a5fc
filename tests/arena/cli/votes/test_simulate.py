import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from arena.cli.votes.simulate import simulate

SMALL = ["--models", "5", "--arrivals", "1", "--votes", "600", "--spread", "200"]


def run(*arguments):
    return CliRunner().invoke(simulate, [*SMALL, *arguments])


def test_it_prints_votes_retirements_and_rank_error():
    output = run("--riggers", "1").stdout
    for figure in ("Votes spent", "Wrong retirements", "Rank error", "Riggers flagged", "model-"):
        assert figure in output


def test_json_holds_every_run():
    result = json.loads(run("--json", "--runs", "2").stdout)
    assert result["votes_spent"] == 1200
    assert result["retirements"] == sum(len(each["retirements"]) for each in result["runs"]) > 0


def test_the_seed_decides_the_result():
    assert run("--seed", "1").stdout == run("--seed", "1").stdout != run("--seed", "2").stdout


@pytest.mark.parametrize(
    "option", [["--no-auto-retire"], ["--keep-best", "6"], ["--min-voters", "999"]]
)
def test_policy_options_take_effect(option):
    assert json.loads(run("--json", *option).stdout)["retirements"] == 0


def test_it_plots(tmp_path):
    assert run("--plot", str(tmp_path / "run.png")).exit_code == 0
    assert (tmp_path / "run.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--keep-best", "1", "keep_best must be at least 2"),
        ("--tie-rate", "nan", "tie_rate must be from 0 to 1"),
        ("--votes", "0", "votes must be at least 1"),
        ("--models", "100000", "at most 1,000"),
        ("--plot", "chart.doc", ".png"),
        ("--plot", "no/such/folder/chart.png", "no folder"),
    ],
)
def test_bad_input_exits_with_2_and_its_cause(option, value, message):
    result = run(option, value)
    assert result.exit_code == 2
    assert message in result.stderr


def test_it_needs_no_django():
    code = "import sys, arena.cli.votes.simulate; sys.exit('django' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("attack", [["bury", "--networks", "20"], ["failures"]])
def test_an_attack_is_played_with_and_without_the_defences(attack):
    options = ["--votes", "2000", "--attack", *attack]
    result = json.loads(CliRunner().invoke(simulate, [*options, "--json"]).stdout)
    assert (result["undefended"]["retired"], result["defended"]["retired"]) == (1, 0)
    assert "Runs that retired the best model" in CliRunner().invoke(simulate, options).stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--networks 3", "--networks does nothing without --attack"),
        ("--attack bury --riggers 3", "--riggers does nothing with --attack bury"),
        ("--attack bury --honest-votes 0", "honest_votes must be from 1"),
    ],
)
def test_an_attacks_unusable_options_are_refused(options, message):
    result = CliRunner().invoke(simulate, options.split())
    assert (result.exit_code, message in result.stderr) == (2, True)
