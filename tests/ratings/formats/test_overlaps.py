import json
from collections import Counter

import pytest

from ratings.formats.battles import read_battles
from tests.ratings.formats.test_prompts import VOTE


def read_together(tmp_path, *files):
    paths, skipped = [tmp_path / f"{number}.json" for number in range(len(files))], Counter()
    for path, rows in zip(paths, files, strict=True):
        path.write_text(json.dumps([VOTE | row for row in rows]))
    return read_battles(paths, skipped=skipped).num_battles, dict(skipped)


@pytest.mark.parametrize(
    ("field", "value"),
    [("vote_key", "key{}"), ("timestamp", "2026-03-01T14:00:0{}Z"), ("id", "0123456789abcdef{}")],
)
def test_a_vote_that_is_in_two_files_counts_once(tmp_path, field, value):
    rows = [{field: value.format(number)} for number in range(5)]
    assert read_together(tmp_path, rows[:3], rows[1:]) == (5, {"in_earlier_file": 2})


@pytest.mark.parametrize("row", [{}, {"date": "2026-03-01"}, {"date": "some day"}, {"id": "7"}])
def test_rows_that_may_be_two_votes_both_count(tmp_path, row):
    assert read_together(tmp_path, [row], [row]) == (2, {})


def test_equal_rows_within_a_file_all_count(tmp_path):
    row = {"timestamp": "2026-03-01T14:00:01Z"}
    assert read_together(tmp_path, [{}], [row, row]) == (3, {})


def test_a_network_that_is_an_address_is_not_kept(read):
    (vote,) = read([VOTE | {"voter_network": "192.0.2.0/24"}])
    assert vote.network.startswith("anon-")
