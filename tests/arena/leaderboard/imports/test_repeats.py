"""Files whose votes have no time."""

import random

import pytest

from arena.battles.models import Vote
from arena.leaderboard.imports.importing import import_files
from arena.leaderboard.imports.models import ImportedFile
from arena.leaderboard.imports.voiding import void_import
from tests.arena.leaderboard.imports.files import HEADER, honest_rows, write_csv

ROWS = [row[:5] for row in honest_rows(80)]


@pytest.fixture
def add(file, tmp_path):
    def add(*files, header=HEADER):
        paths = [tmp_path / f"{number}.csv" for number in range(len(files))]
        return import_files([write_csv(*each, header) for each in zip(paths, files, strict=True)])

    return add


def tasting(seed, count):
    choose = random.Random(seed).choice
    return [("heron", "wren", choose("AB")) for _ in range(count)]


@pytest.mark.parametrize("rows", [ROWS, tasting(1, 40), tasting(1, 4)], ids=len)
@pytest.mark.parametrize("seed", range(3))
def test_a_file_in_another_order_adds_nothing(add, rows, seed):
    add(rows)
    kept = len(rows) * seed // 4
    again = add(rows[:kept] + random.Random(seed).sample(rows[kept:], len(rows) - kept))
    assert (again.num_added, again.num_known) == (0, len(rows))


def test_a_file_and_its_sorted_copy_count_once_in_one_import(add):
    assert add(ROWS, sorted(ROWS)).num_added == 80


def test_a_file_that_grew_and_was_sorted_adds_its_new_rows(add):
    add(ROWS[:70])
    assert add(sorted(ROWS)).num_added == 10
    stored = Vote.objects.values_list("submission_a__submission_id", "voter__name")
    assert sorted(stored) == sorted((row[0], row[3]) for row in ROWS)


def test_a_sorted_file_that_lost_rows_adds_nothing(add):
    add(ROWS)
    assert add(sorted(ROWS[:70])).num_added == 0


def test_a_sorted_file_can_go_on_growing(add):
    rows = tasting(1, 40)
    add(rows)
    add(sorted(rows))
    assert [add(sorted(rows) + tasting(2, more)).num_added for more in (5, 5, 7)] == [5, 0, 2]


def test_a_larger_file_that_holds_another_by_chance_counts_whole(add):
    assert [add(tasting(seed, count)).num_added for seed, count in [(1, 20), (2, 90)]] == [20, 90]


def test_the_same_totals_on_other_questions_are_other_votes(add):
    header = [*HEADER[:3], "question_id"]
    files = [[("x", "y", won, n) for n, won in enumerate(winners)] for winners in ("ab", "ba")]
    assert [add(rows, header=header).num_added for rows in files] == [2, 2]


def test_a_file_that_the_first_release_imported_is_known_when_sorted(add):
    add(ROWS)
    ImportedFile.objects.all().delete()
    assert add(sorted(ROWS)).num_added == 0


def test_sorting_does_not_bring_back_a_void_import(add):
    void_import(add(ROWS).pk, actor=None)
    assert add(sorted(ROWS)).num_added == 0


@pytest.mark.parametrize("order", [list, sorted])
def test_a_mended_file_takes_a_void_imports_place(add, order):
    first = add(ROWS)
    add(sorted(ROWS))
    void_import(first.pk, actor=None)
    assert add(order(ROWS[:75])).overlaps == [first.pk]
    assert Vote.objects.filter(excluded_reason="").count() == 75
    assert add(ROWS[74::-1]).num_added == 0
