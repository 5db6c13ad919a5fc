"""Rate limits, in this process or, with Redis, across all of them."""

import logging
import math
import threading
import time
from functools import cache

from django.conf import settings
from limits import RateLimitItem, parse_many
from limits.errors import StorageError
from limits.storage import MemoryStorage, RedisStorage
from limits.strategies import SlidingWindowCounterRateLimiter as Limiter

from arena.core.errors import RateLimited

logger = logging.getLogger(__name__)

_building = threading.Lock()


def enforce_rate_limit(action: str, key: object, rate: str) -> None:
    """Counts one `action` (a plural noun) by `key`, against a rate like `20/minute;300/hour`."""
    for limit in _limits(rate):
        try:
            _count(_limiter(settings.RINGSIDE_REDIS_URL), limit, action, str(key))
        except StorageError as error:
            logger.warning("Redis is away, so this process counts alone: %s", error.storage_error)
            _count(_limiter(""), limit, action, str(key))


def forget_rate_limits() -> None:
    _limiter(settings.RINGSIDE_REDIS_URL).storage.reset()


def _count(limiter: Limiter, limit: RateLimitItem, action: str, key: str) -> None:
    if limiter.hit(limit, action, key):
        return
    reset_time = limiter.get_window_stats(limit, action, key).reset_time
    seconds = max(1, math.ceil(reset_time - time.time()))
    raise RateLimited(f"Too many {action}. Try again in {seconds} s.", retry_after_seconds=seconds)


@cache
def _limits(rate: str) -> list[RateLimitItem]:
    return parse_many(rate)


def _limiter(redis_url: str) -> Limiter:
    # `limits` imports its Redis client in a way that breaks if two threads are the first.
    with _building:
        return _build_limiter(redis_url)


@cache
def _build_limiter(redis_url: str) -> Limiter:
    if not redis_url:
        return Limiter(MemoryStorage())
    return Limiter(
        RedisStorage(redis_url, wrap_exceptions=True, socket_timeout=1, socket_connect_timeout=1)
    )
