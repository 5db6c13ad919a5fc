import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arena.battles.turns.pacing import LONGEST_CATCH_UP_SECONDS, TOP_WORDS_PER_SECOND, Lane, Pacer

TICK = 0.01


def arriving(text, words_per_second):
    """(time, piece) for each word."""
    words = re.findall(r"\s*\S+", text)
    return [((index + 1) / words_per_second, word) for index, word in enumerate(words)]


def whole(text, at):
    return [(at, text)]


def play(a, b):
    """What the voter sees: (time, all of a so far, all of b so far) at each change."""
    pacer, seen, tick = Pacer(), [], 0
    feeds = (pacer.a, list(a)), (pacer.b, list(b))
    while not pacer.is_finished:
        tick += 1
        for lane, pieces in feeds:
            while pieces and pieces[0][0] <= tick * TICK + 1e-9:
                lane.add(pieces.pop(0)[1])
            lane.is_complete = not pieces
        if any(pacer.advance(tick * TICK)):
            seen.append((tick * TICK, pacer.a.shown, pacer.b.shown))
    return seen


def words(count):
    return " ".join(["word"] * count)


@pytest.mark.parametrize("fast", [arriving(words(40), 500), whole(words(40), at=0.01)])
def test_the_voter_sees_the_same_whichever_side_is_faster(fast):
    slow = arriving(words(40), 10)
    assert play(fast, slow) == play(slow, fast)
    assert all(a == b for _, a, b in play(fast, slow))


def test_nothing_shows_until_both_have_begun():
    first_time, a, b = play(arriving(words(30), 100), whole(words(30), at=2))[0]
    assert first_time >= 2
    assert a == b != ""


def test_the_longer_reply_ends_at_the_same_time_whether_it_was_the_fast_or_the_slow_one():
    long_is_fast = play(arriving(words(20), 10), arriving(words(80), 500))
    long_is_slow = play(arriving(words(20), 500), arriving(words(80), 10))
    assert long_is_fast[-1][0] == pytest.approx(long_is_slow[-1][0], rel=0.1)


def test_half_words_do_not_mark_the_slower_side():
    halves = [(index / 10, " wo" if index % 2 else "rd") for index in range(1, 41)]
    for _, a, b in play(halves, whole(words(20), at=0.01)):
        assert a.split() == b.split()


def test_replies_that_arrive_whole_are_still_paced():
    seen = play(whole(words(200), at=0.01), whole(words(200), at=0.01))
    assert seen[-1][0] == pytest.approx(200 / TOP_WORDS_PER_SECOND, rel=0.1)


def test_equally_fast_replies_are_not_held_back():
    seen = play(arriving(words(50), 20), arriving(words(50), 20))
    assert [time for time, _, _ in seen] == pytest.approx([(n + 1) / 20 for n in range(50)])


def test_a_very_long_reply_catches_up_in_bounded_time():
    seen = play(arriving(words(3), 1), whole(words(10_000), at=0.01))
    assert seen[-1][0] <= 3 + LONGEST_CATCH_UP_SECONDS + 1


def test_text_without_spaces_is_paced_too():
    seen = play([(index / 10, "字") for index in range(1, 21)], whole("字" * 20, at=0.01))
    assert len(seen) > 10
    assert all(a == b for _, a, b in seen)


pieces = st.lists(st.text("ab 字\n", max_size=30), max_size=8)


@given(pieces)
def test_words_end_at_the_same_places_however_the_text_arrives(parts):
    in_parts, at_once = Lane(), Lane()
    for part in parts:
        in_parts.add(part)
    at_once.add("".join(parts))
    assert in_parts.word_ends == at_once.word_ends


@given(pieces, pieces)
def test_both_replies_are_shown_whole_in_the_end(a, b):
    pacer, gained, now = Pacer(), [], 0
    for index in range(max(len(a), len(b)) + 1):
        for lane, own in ((pacer.a, a), (pacer.b, b)):
            lane.add("".join(own[index : index + 1]))
            lane.is_complete = index >= len(own)
            now += 0.02
            gained.append(pacer.advance(now))
    while not pacer.is_finished:
        now += 0.02
        gained.append(pacer.advance(now))
    assert ["".join(side) for side in zip(*gained, strict=True)] == ["".join(a), "".join(b)]
