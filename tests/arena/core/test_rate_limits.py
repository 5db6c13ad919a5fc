import pytest

from arena.core.errors import RateLimited
from arena.core.rate_limits import enforce_rate_limit
from tests.site import free_port


def use_up(key):
    for _ in range(2):
        enforce_rate_limit("votes", key, "100/second;2/day")


def test_the_call_past_a_limit_is_told_how_long_to_wait():
    use_up("ann")
    with pytest.raises(RateLimited, match="Too many votes") as refusal:
        use_up("ann")
    assert 0 < refusal.value.retry_after_seconds <= 24 * 3600


def test_each_key_has_its_own_allowance():
    use_up("ann")
    use_up("bob")
    with pytest.raises(RateLimited):
        use_up("bob")


def test_limits_still_hold_while_redis_is_away(settings):
    settings.RINGSIDE_REDIS_URL = f"redis://127.0.0.1:{free_port()}"
    use_up("ann")
    with pytest.raises(RateLimited):
        use_up("ann")
