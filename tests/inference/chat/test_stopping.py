from hypothesis import given
from hypothesis import strategies as st

from inference.chat.generation import StopFilter


def until_stopped(text, words):
    for end in range(len(text) + 1):
        if lengths := [len(word) for word in words if text[:end].endswith(word)]:
            return text[: end - max(lengths)]
    return text


@given(st.lists(st.text("abc", max_size=5)), st.lists(st.text("abc", min_size=1, max_size=4)))
def test_chunking_never_changes_where_a_reply_stops(chunks, words):
    stops = StopFilter(words)
    passed = "".join(map(stops.feed, chunks)) + stops.flush()
    assert passed == until_stopped("".join(chunks), words)


def test_only_a_possible_beginning_is_held_back():
    stops = StopFilter(["User:"])
    assert [stops.feed("Hello Us"), stops.feed("ually")] == ["Hello ", "Usually"]
