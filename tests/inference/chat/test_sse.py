from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from inference.chat.completions import EventSplitter

STREAM = (
    b"\xef\xbb\xbfdata: one\r\n\r\n: ping\n\nevent: x\ndata:two\ndata: lines\n\n\ndata: unended"
)


@given(st.sets(st.integers(1, len(STREAM) - 1)))
def test_events_are_the_same_however_the_stream_is_cut(cuts):
    chunks = [STREAM[start:end] for start, end in pairwise([0, *sorted(cuts), len(STREAM)])]
    splitter = EventSplitter(max_bytes=len(STREAM))
    events = [event for chunk in [*chunks, b""] for event in splitter.feed(chunk)]
    assert events == [b"one", b"two\nlines", b"unended"]
