from collections import Counter

import pytest

from ratings import rate
from ratings.formats import FormatError
from ratings.formats.battles import read_battles
from tests.ratings.formats.samples import CONTAINERS


def judged(first, second):
    row = {"model_1": "ibis", "model_2": "lark", "judge": ["some judge", "pair-v2"]}
    return row | {"g1_winner": first, "g2_winner": second}


def ratings_of(battles):
    table = rate(battles)
    return [round(table[model].elo_rating, 1) for model in ("ibis", "lark")]


def test_orders_that_disagree_are_a_tie_and_an_error_is_skipped(save):
    one, two = "model_1", "model_2"
    verdicts = [(one, one), (two, two), (one, one), (two, one), (one, "tie"), ("tie", "error")]
    skipped = Counter()
    battles = read_battles([save([judged(*pair) for pair in verdicts])], skipped=skipped)
    assert (battles.num_battles, skipped) == (5, {"failed_judgement": 1})
    assert ratings_of(battles) == [1035.2, 964.8]


def test_an_inconsistent_tie_is_a_tie(save):
    winners = ["model_b", "tie (inconsistent)", "model_a", "model_a"]
    rows = [{"model_a": "ibis", "model_b": "lark", "winner": winner} for winner in winners]
    assert ratings_of(read_battles([save(rows)])) == [1044.4, 955.6]


@pytest.mark.parametrize("container", CONTAINERS)
def test_the_judges_model_is_the_voter(read, container):
    assert read(CONTAINERS[container]([judged("tie", "tie")]))[0].voter == "some judge"


def test_an_unknown_verdict_is_named(read):
    with pytest.raises(FormatError, match="row 1: g2_winner is 'A', not model_1"):
        read([judged("tie", "A")])
