import json

import pytest
from click.testing import CliRunner

from arena.cli import main
from ratings.formats.alpaca import dump_annotations
from tests.ratings.test_winrate import cohort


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


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / f"{name}.json" for name in "dcba"]
    for path, annotations in zip(paths, cohort([-1, 0, 1, 2], prompts=50), strict=True):
        path.write_text(dump_annotations(annotations))
    return list(map(str, paths))


def test_several_files_give_a_list_in_their_order_with_length_control(files):
    results = json.loads(CliRunner().invoke(main, ["winrate", *files, "--json"]).stdout)
    rates = [each["length_controlled_win_rate"] for each in results]
    assert rates == pytest.approx([28, 50, 72, 87], abs=3)


def test_the_table_names_each_file_and_says_why_a_rate_is_missing(files):
    text = CliRunner().invoke(main, ["winrate", *files[:2]]).stdout
    assert text.index(files[0]) < text.index("needs 4 models") < text.index(files[1])


def test_one_bad_file_among_several_is_named(files):
    result = CliRunner().invoke(main, ["winrate", *files, "absent.json"])
    assert (result.exit_code, result.stdout) == (2, "")
    assert "absent.json" in result.stderr
