import numpy as np
import pyarrow as pa
import pytest

from ratings import Battles, InvalidInput, rate
from tests.ratings.votes import battles_of, record

COLUMNS = {"model_a": ["x", "y", "z"], "model_b": ["y", "z", "x"], "winner": ["a", "both_bad", "b"]}


@pytest.mark.parametrize(
    "container",
    [
        tuple,
        np.array,
        lambda values: np.array(values, dtype=object),
        pa.array,
        lambda values: pa.chunked_array([values[:1], values[1:]]),
        lambda values: pa.array(values).dictionary_encode(),
        lambda values: pa.chunked_array([pa.array([each]).dictionary_encode() for each in values]),
    ],
)
def test_every_kind_of_column_reads_alike(container):
    battles = Battles.from_columns(**{name: container(values) for name, values in COLUMNS.items()})
    assert [battles.models[place] for place in battles.a] == COLUMNS["model_a"]
    assert [battles.models[place] for place in battles.b] == COLUMNS["model_b"]
    assert battles.score.tolist() == [1, 0.5, 0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"winner": ["a", "left", "b"]}, "Battle 2: the winner is 'left'"),
        ({"winner": ["a", "b", None]}, "Battle 3: the winner is None"),
        ({"winner": [1, 2, 0]}, "Battle 2: the score is not from 0 to 1"),
        ({"winner": [1, float("nan"), 0]}, "Battle 2: the winner is None"),
        ({"model_a": ["x", None, "z"]}, "Battle 2: model_a is missing"),
        ({"model_a": ["x", "y", "x"]}, "Battle 3: a model cannot battle itself"),
        ({"model_b": ["y", "z"]}, r"Column b has shape \(2,\)"),
        ({"model_b": ["y", 3, "x"]}, "model_b must be a column of text"),
        ({"count": [1, -1, 1]}, "Battle 2: count"),
        ({"count": [1, 1, 0.5]}, "Battle 3: count"),
        ({"count": [1, "many", 1]}, "count must hold numbers"),
        ({"style_a": np.ones((3, 4))}, "style_a and style_b"),
        ({"style_a": np.ones((3, 4)), "style_b": -np.eye(3, 4)}, "Battle 1: a style feature"),
    ],
)
def test_bad_columns_are_refused_with_their_cause(change, message):
    with pytest.raises(InvalidInput, match=message):
        Battles.from_columns(**COLUMNS | change)


def test_records_may_mix_named_winners_and_scores():
    battles = battles_of(record("x", "y", 1), [{"model_a": "x", "model_b": "y", "winner": 0.25}])
    assert battles.score.tolist() == [1, 0.25]


def test_leaving_out_a_voter_keeps_unknown_voters():
    battles = Battles.from_columns(**COLUMNS, voter=["ann", None, "bob"])
    assert battles.without_voters(["bob", "nobody"]).score.tolist() == [1, 0.5]


def test_no_votes_give_an_empty_table():
    table = rate(Battles.from_records([]), style_control=True)
    assert (table.rows, table.num_battles, table.num_groups) == ((), 0, 0)


def test_a_model_without_battles_has_no_row():
    table = rate(Battles.from_columns(**COLUMNS, count=[2, 0, 0]))
    assert table.models == ("x", "y")


def test_too_many_models_are_refused():
    names = [str(n) for n in range(10_002)]
    with pytest.raises(InvalidInput, match="at most 10,000"):
        rate(Battles.from_columns(names[::2], names[1::2], ["a"] * 5_001))
