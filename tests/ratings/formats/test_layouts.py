import gzip
from collections import Counter
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from ratings.formats import FormatError, Message, Outcome, Style
from ratings.formats.battles import read_battles
from tests.ratings.formats.samples import (
    BATTLES,
    CONTAINERS,
    LAYOUTS,
    NOON,
    TIE,
    A,
    B,
    parquet,
    rows_of,
    state,
    thumb,
)

VOTE = {"model_a": "heron", "model_b": "wren", "winner": "model_a"}


def one(layout, **changes):
    return LAYOUTS[layout]("heron", "wren", A) | changes


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_container_gives_the_same_votes_and_keys(read, layout, container, pack):
    votes = read(pack(CONTAINERS[container](rows_of(layout))), text=True)
    assert [vote[:3] for vote in votes] == BATTLES
    assert votes == read(rows_of(layout), text=True)
    assert len({vote.key for vote in votes}) == len(BATTLES)


@pytest.mark.parametrize(
    "row",
    [
        VOTE | {"winner": "tie (bothbad)"},
        VOTE | {"winner": "both_bad"},
        one("fastchat_log", type="bothbad_vote"),
    ],
)
def test_both_bad_is_kept_apart_from_a_tie(read, row):
    assert read([row])[0].outcome is Outcome.BOTH_BAD


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (one("fastchat", anony=False), "not_blind"),
        (one("fastchat", anony="FALSE"), "not_blind"),
        (one("fastchat_log", models=["heron", "wren"]), "not_blind"),
        ({"type": "chat", "tstamp": NOON}, "not_a_vote"),
        (VOTE | {"model_b": "heron "}, "same_model"),
        (one("alpaca_eval", preference=None), "failed_judgement"),
        (one("comparia", chosen_model_name=None, both_equal=None), "not_a_vote"),
        (thumb("heron", None, 1), "no_rival"),
    ],
)
def test_skipped_rows_are_counted_by_reason(read, row, reason):
    skipped = Counter()
    assert read([row], skipped=skipped) == []
    assert skipped == {reason: 1}


@pytest.mark.parametrize(
    ("good", "change", "named"),
    [
        (VOTE, {"winner": "ibis"}, "'ibis'"),
        (VOTE, {"winner": ""}, "winner is empty"),
        (VOTE, {"model_a": None}, "model_a is empty"),
        (VOTE, {"model_a": 1.10}, "in quotes"),
        (VOTE, {"model_a": "x" * 201}, "200 characters"),
        (VOTE, {"model_a": "B", "winner": "B"}, "both an outcome and a model's name"),
        (VOTE, {"date": "01/02/2024"}, "day or month first"),
        (VOTE, {"date": "1/2/2024 2:05 PM"}, "'1/2/2024 2:05 PM', which may be day or month first"),
        (VOTE, {"date": "10/27/2024 14:05 AM"}, "not a time"),
        (VOTE, {"date": 45592}, "not a time"),
        (VOTE, {"tstamp": 20241327140500}, "not a time"),
        (VOTE, {"tstamp": "20241027101500123"}, "not a time"),
        (VOTE, {"tokens_a": "1.234"}, "thousands or a fraction"),
        (VOTE, {"tstamp": "soon"}, "'soon'"),
        (VOTE, {"conv_metadata": {"sum_assistant_a_tokens": -4}}, "-4"),
        (one("arena_55k"), {"winner_tie": 1}, r"\[1, 0, 1\]"),
        (one("alpaca_eval"), {"preference": 3}, "preference is 3"),
        (one("comparia"), {"chosen_model_name": "ibis"}, "'ibis'"),
        (one("comparia"), {"both_equal": True}, "although"),
        (one("fastchat_log"), {"states": []}, "list of two"),
        (thumb("heron", ["wren"], 1), thumb("heron", ["wren"], 5), "rating is 5"),
    ],
)
def test_a_bad_row_is_named_with_its_value(read, good, change, named):
    with pytest.raises(FormatError, match=f"^votes, row 2: .*{named}"):
        read([good, good | change])


def test_an_unknown_layout_names_the_missing_column(read):
    with pytest.raises(FormatError, match="has model_a, model_b, result, but no winner"):
        read("Tasting\nmodel_a,model_b,result\nx,y,x\n")


def test_a_title_as_wide_as_a_faulty_header_is_not_taken_for_it(read):
    with pytest.raises(FormatError, match=r"row 3: .* model_a, model_b, but no winner$"):
        read("Tasting, June;;\n;;\nModel A;Model B\nibis;lark\n")


def test_a_soft_preference_is_kept_as_a_chance(read):
    (vote,) = read([one("alpaca_eval", preference=1.75)])
    assert (vote.outcome, vote.score_a) == (B, 0.25)


def test_a_like_and_its_mirror_dislike_are_one_battle_in_either_order(read):
    pair = [thumb("heron", ["wren"], "1"), thumb("wren", ["heron"], -1)]
    (forward,), (backward,) = read(pair), read(pair[::-1])
    assert forward[:3] == ("heron", "wren", A)
    assert forward.key == backward.key


def test_thumbs_on_other_exchanges_are_other_battles(read):
    rows = [thumb("heron", ["wren", "ibis"], 1), thumb("wren", ["heron"], -1, turn=4)]
    assert len(read([*rows, thumb("wren", ["heron"], -1, chat="other")])) == 4


def test_a_chat_snapshot_gives_both_replies(read):
    messages = {
        "q": {"content": "Hi", "childrenIds": ["x", "y"]},
        "x": {"parentId": "q", "model": "heron", "content": "**Hello**"},
        "y": {"parentId": "q", "model": "arena", "selectedModelId": "wren", "content": "Yo"},
    }
    row = thumb("heron", ["wren"], 1)
    row["meta"]["message_id"] = "x"
    row["snapshot"] = {"chat": {"chat": {"history": {"messages": messages}}}}
    (vote,) = read([row], text=True)
    assert (vote.style_a.bold, vote.conversation_b[1].content) == (1, "Yo")


@pytest.mark.parametrize(
    "row",
    [
        one("fastchat_log"),
        VOTE | {"judge": "arena_user_192.0.2.1"},
        VOTE | {"judge": "arena_user_2001:db8::192"},
    ],
)
def test_an_address_is_replaced_by_a_keyed_hash(read, row):
    voter = read([row], salt=b"one")[0].voter
    assert voter.startswith("anon-")
    assert voter == read([row], salt=b"one")[0].voter != read([row], salt=b"two")[0].voter


def test_stated_style_counts_may_be_numbers_or_dictionaries(read):
    metadata = {
        "sum_assistant_a_tokens": 90,
        "header_count_a": {"h1": 1, "h2": 2},
        "list_count_a": 4,
        "bold_count_a": {"**": 5, "__": None},
    }
    (vote,) = read([VOTE | {"conv_metadata": metadata}])
    assert (vote.style_a, vote.style_b) == (Style(90, 3, 4, 5), None)


def test_style_is_counted_from_blocks_of_the_replies_alone(read):
    blocks = [{"type": "text", "text": "# Birds\n- heron"}, {"type": "image", "text": None}]
    messages = [{"role": "user", "content": "**Go**"}, {"role": "assistant", "content": blocks}]
    (vote,) = read([VOTE | {"conversation_a": messages}])
    assert (vote.style_a, vote.conversation_a) == (Style(4, 1, 1, 0), None)


def test_a_templates_example_turns_are_not_the_conversation(read):
    primed = state("heron") | {"offset": 2}
    primed["messages"] += [["USER", "Real"], ["BOT", "Half \ud83d"]]
    (vote,) = read([one("fastchat_log", states=[primed, state("wren")])], text=True)
    assert vote.conversation_a == (Message("user", "Real"), Message("assistant", "Half \ufffd"))


@pytest.mark.parametrize(
    "time",
    [
        NOON,
        NOON * 1000,
        str(NOON),
        "2024-10-27T13:00+01:00",
        "27.10.2024 12:00",
        "10/27/2024 12:00",
        20241027120000,
        "202410271200",
    ],
)
@pytest.mark.parametrize("column", ["timestamp", "date"])
def test_times_are_read_in_any_clear_spelling(read, column, time):
    assert read([VOTE | {column: time}])[0].time == datetime(2024, 10, 27, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("time", "hour"),
    [
        ("10/27/2024 2:05 PM", 14),
        ("10/27/2024, 2:05:00\u202fPM", 14),
        ("27/10/2024 12:05 a.m.", 0),
        ("2024-10-27 12:05:00 PM", 12),
        ("Oct 27, 2024 2:05am", 2),
    ],
)
def test_a_twelve_hour_clock_is_read(read, time, hour):
    assert read([VOTE | {"date": time}])[0].time == datetime(2024, 10, 27, hour, 5, tzinfo=UTC)


@pytest.mark.parametrize("tokens", ["1,234", "1\xa0234", "1'234", "1234.0", "1234,0"])
def test_a_style_count_may_have_its_thousands_separated(read, tokens):
    assert read([VOTE | {"tokens_a": tokens}])[0].style_a.tokens == 1234


def test_nanosecond_times_in_parquet_are_read(read):
    time = pa.scalar(NOON * 10**9 + 7, pa.timestamp("ns"))
    assert read(parquet([VOTE | {"timestamp": time}]))[0].time.timestamp() == NOON


@pytest.mark.parametrize(
    ("fields", "category"),
    [
        ({"category": " Poems "}, "Poems"),
        ({"is_code": True}, "coding"),
        ({"is_code": False, "category_tag": {"math_v0.1": {"math": True}}}, "math"),
    ],
)
def test_the_category_is_kept(read, fields, category):
    assert read([VOTE | fields])[0].category == category


def test_the_direct_route_gives_columns(save):
    rows = [VOTE | {"judge": "u"}, LAYOUTS["autoarena"]("wren", "ibis", TIE)]
    battles = read_battles([save(rows)])
    assert (battles.models, battles.voters) == (("heron", "wren", "ibis"), ("u",))
    columns = (battles.a, battles.b, battles.score, battles.voter)
    assert [column.tolist() for column in columns] == [[0, 1], [1, 2], [1, 0.5], [0, -1]]
