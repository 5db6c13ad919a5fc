from hypothesis import given
from hypothesis import strategies as st

from inference.engines.transformers.decoding.prefix_cache import PrefixCache


def test_the_longest_shared_start_wins():
    cache = PrefixCache(10)
    cache.add([1, 2, 3, 4], "long", 1)
    cache.add([1, 9], "short", 1)
    assert (cache.find([1, 2, 3, 7]), cache.find([5])) == ((3, "long"), (0, None))


def test_a_new_turn_replaces_the_one_before():
    cache = PrefixCache(10)
    cache.add([1, 2], "first", 2)
    cache.add([1, 2, 3], "second", 3)
    assert cache.size_bytes == 3


def test_the_least_recently_used_goes_first():
    cache = PrefixCache(2)
    cache.add([1], "one", 1)
    cache.add([2], "two", 1)
    cache.find([1])
    cache.add([3], "three", 1)
    assert [cache.find([token])[1] for token in (1, 2, 3)] == ["one", None, "three"]


@given(st.lists(st.lists(st.integers(0, 2), max_size=14), max_size=20))
def test_it_stays_within_bounds_and_never_claims_a_false_match(texts):
    cache = PrefixCache(12)
    for text in texts:
        length, found = cache.find(text)
        assert (found or [])[:length] == text[:length]
        cache.add(text, text, len(text))
        assert cache.size_bytes <= 12
