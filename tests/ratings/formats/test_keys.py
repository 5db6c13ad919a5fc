import random

from tests.ratings.formats.samples import NOON


def tasting(seed, count=40):
    choose = random.Random(seed).choice
    return [
        {"id": n, "model_a": "heron", "model_b": "wren", "winner": choose("AB")}
        for n in range(count)
    ]


def keys(votes):
    return {vote.key for vote in votes}


def test_two_files_of_bare_rows_share_no_key(read):
    october, november = tasting(1), tasting(2)
    november[0] = october[0]
    assert not keys(read(october)) & keys(read(november))


def test_a_file_that_grew_keeps_its_keys(read):
    assert keys(read(tasting(1))) < keys(read(tasting(1, count=50)))


def test_timed_votes_keep_their_keys_in_any_order_and_any_file(read):
    rows = [row | {"tstamp": NOON + row["id"]} for row in tasting(1)]
    assert keys(read(rows[:5:-1])) < keys(read(rows))


def test_a_date_alone_does_not_identify_a_vote(read):
    first, second = ([row | {"date": "2024-10-27"} for row in tasting(seed)] for seed in (1, 2))
    assert not keys(read(first)) & keys(read(second))


def test_identical_timed_rows_all_count(read):
    assert len(keys(read([tasting(1)[0] | {"tstamp": NOON}] * 3))) == 3
