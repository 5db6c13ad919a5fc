import csv
import io
from collections import Counter
from datetime import UTC
from itertools import repeat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ratings.formats import (
    EXPORT_FORMATS,
    Message,
    Outcome,
    Style,
    Vote,
    encode_votes,
    escape_cell,
    write_votes,
)
from ratings.formats.battles import read_battles
from tests.ratings.formats.samples import rows_of

VOTE = Vote("heron", "wren", Outcome.A, key="1")
NAMES = st.sampled_from(
    ["=cmd", "NA", "null", "1.10", "'quoted", "'=x", "-1", "@a", "tie", "model_b", 'a,"b\nc', "鷺"]
)
STYLES = st.builds(Style, *[st.integers(0, 10**6)] * 4)
CONVERSATIONS = st.none() | st.tuples(st.builds(Message, st.just("assistant"), st.text()))
VOTES = st.builds(
    Vote,
    model_a=NAMES,
    model_b=NAMES,
    outcome=st.sampled_from(Outcome),
    voter=st.just("") | NAMES,
    time=st.none() | st.datetimes(timezones=st.just(UTC)),
    category=st.just("") | NAMES,
    tags=st.sampled_from([(), ("code",), ("=sum", "été")]),
    language=st.just("") | NAMES,
    topic=st.just("") | NAMES,
    network=st.just("") | NAMES,
    style_a=STYLES,
    style_b=STYLES,
    conversation_a=CONVERSATIONS,
    conversation_b=CONVERSATIONS,
    excluded_reason=st.just("") | NAMES,
    chance_a=st.none() | st.floats(0, 1),
    key=st.uuids().map(str),
    former_key=st.just(""),
    prompt=st.sampled_from(["", "0" * 32, "1e" + "0" * 30]),
    row_digest=st.none(),
).map(lambda vote: vote._replace(model_b="wren") if vote.model_a == vote.model_b else vote)

every_format = pytest.mark.parametrize("file_format", EXPORT_FORMATS)


def exported(votes, file_format, **options):
    stream = io.BytesIO()
    assert write_votes(iter(votes), stream, file_format, **options) == len(votes)
    return stream.getvalue()


@every_format
@settings(max_examples=40, deadline=None, derandomize=True)
@given(votes=st.lists(VOTES, max_size=4))
def test_an_export_reads_back_exactly(read, file_format, votes):
    assert read(exported(votes, file_format, text=True), text=True) == votes


@every_format
def test_imported_votes_keep_their_keys_through_an_export(read, file_format):
    votes = [vote._replace(row_digest=None) for vote in read(rows_of("evalica"))]
    assert read(exported(votes, file_format)) == votes


@every_format
def test_text_is_left_out_unless_asked_for(read, file_format):
    vote = VOTE._replace(conversation_a=(Message("user", "private"),))
    assert read(exported([vote], file_format), text=True) == [VOTE]


@every_format
def test_excluded_votes_are_not_rated(save, file_format):
    skipped = Counter()
    content = exported([VOTE, VOTE._replace(excluded_reason="voided")], file_format)
    assert read_battles([save(content)], skipped=skipped).num_battles == 1
    assert skipped == {"voided": 1}


@every_format
def test_writing_streams(file_format):
    assert next(encode_votes(repeat(VOTE), file_format, text=True))


def test_an_export_holds_no_address():
    assert b"192.0.2.1" not in exported([VOTE._replace(voter="guest:192.0.2.1")], "jsonl")


@pytest.mark.parametrize("formula", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1"])
def test_formulas_are_inert_in_every_text_column(formula):
    vote = VOTE._replace(model_a=formula, voter=formula, category=formula, excluded_reason=formula)
    _, row = csv.reader(io.StringIO(exported([vote], "csv").decode(), newline=""))
    assert row.count(f"'{formula}") == 4


@pytest.mark.parametrize("value", ["heron", "", -1.5, None])
def test_harmless_cells_are_unchanged(value):
    assert escape_cell(value) == value
