import random

import pytest

from ratings.formats import FormatError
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


def asked(seed, column="question_id", **fields):
    return [
        {"model_a": "heron", "model_b": "wren", "winner": row["winner"], **fields}
        | {column: f"{row['id']:032}"}
        for row in tasting(seed)
    ]


def test_a_question_alone_does_not_identify_a_vote(read):
    assert not keys(read(asked(1))) & keys(read(asked(2)))


@pytest.mark.parametrize("rows", [asked(1, "id"), asked(1, voter="ann"), asked(1, tstamp=NOON)])
def test_a_long_id_or_a_question_with_its_voter_or_time_identifies_a_vote(read, rows):
    assert keys(read(rows[:5:-1])) < keys(read(rows))


def test_identical_timed_rows_all_count(read):
    assert len(keys(read([tasting(1)[0] | {"tstamp": NOON}] * 3))) == 3


@pytest.mark.parametrize(
    "detail", [{"category": "poems"}, {"response_a": "One two three", "response_b": "Four"}]
)
def test_two_files_with_the_same_winners_differ_by_their_details(read, detail):
    assert not keys(read(tasting(1))) & keys(read([row | detail for row in tasting(1)]))


@pytest.mark.parametrize("address", ["192.0.2.7", "[2001:db8::1]:443", "user-2001:db8::1"])
def test_an_address_is_hidden_and_its_votes_keep_their_keys_under_any_salt(read, address):
    rows = [row | {"voter": address} for row in tasting(1)]
    one, other = read(rows, salt=b"one"), read(rows)
    assert one[0].voter.startswith("anon-")
    assert (one[0].voter == other[0].voter, keys(one)) == (False, keys(other))


def test_a_small_number_is_never_taken_for_a_time_in_1970(read):
    [vote] = read([tasting(1)[0] | {"timestamp": 20241027}])
    assert vote.time.isoformat() == "2024-10-27T00:00:00+00:00"
    for number in (45592, 3.2):
        with pytest.raises(FormatError, match="not a time"):
            read([tasting(1)[0] | {"time": number}])
