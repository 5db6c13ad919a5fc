import json

import pytest
from click.testing import CliRunner

from arena.cli import main


@pytest.fixture
def winrate(tmp_path):
    def run(preferences, *options):
        path = tmp_path / "annotations.json"
        path.write_text(json.dumps([{"output_2": "Yes", "preference": p} for p in preferences]))
        return CliRunner().invoke(main, ["winrate", str(path), *options])

    return run


def test_json_has_alpaca_evals_figures(winrate):
    figures = json.loads(winrate([1, 2, 0, 1.5, None], "--json").stdout)
    expected = {"win_rate": 50, "n_total": 4, "n_wins": 1, "n_wins_base": 1, "avg_length": 3}
    assert expected.items() <= figures.items()


def test_the_table_has_six_decimals(winrate):
    assert winrate([1, 2, 2]).stdout.split()[:2] == ["win_rate", "66.666667"]


@pytest.mark.parametrize(
    ("preferences", "message"),
    [([1, 7], "row 2: preference is 7"), ([None], "every preference is empty"), ([], "no rows")],
)
def test_bad_input_exits_2_with_its_cause(winrate, preferences, message):
    result = winrate(preferences)
    assert result.exit_code == 2
    assert message in result.stderr
