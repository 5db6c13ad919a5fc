"""What each web process counts for Prometheus."""

import os
import time
from collections.abc import Callable
from typing import Any

from asgiref.sync import iscoroutinefunction
from django.http import HttpRequest, HttpResponseBase
from django.utils.decorators import sync_and_async_middleware
from prometheus_client import REGISTRY, Counter, Histogram
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}

REQUESTS = Counter("ringside_http_requests", "Requests answered.", ["route", "method", "status"])
REQUEST_SECONDS = Histogram(
    "ringside_http_request_seconds",
    "Time until a response begins.",
    ["route"],
    buckets=(0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30),
)
TURNS = Counter("ringside_turns", "Turns of battles, by how they ended.", ["state"])

View = Callable[[HttpRequest], Any]


def web_metrics() -> Collector:
    """The sum over the web processes that share this one's port."""
    return MultiProcessCollector(None) if "PROMETHEUS_MULTIPROC_DIR" in os.environ else REGISTRY


@sync_and_async_middleware
def count_requests(get_response: View) -> View:
    def counting(request: HttpRequest) -> HttpResponseBase:
        started = time.perf_counter()
        return _count(request, get_response(request), started)

    async def counting_async(request: HttpRequest) -> HttpResponseBase:
        started = time.perf_counter()
        return _count(request, await get_response(request), started)

    return counting_async if iscoroutinefunction(get_response) else counting


def _count(request: HttpRequest, response: HttpResponseBase, started: float) -> HttpResponseBase:
    """Labels come from closed sets, so that no client can make them grow."""
    route = f"/{request.resolver_match.route}" if request.resolver_match else "other"
    method = request.method if request.method in _METHODS else "other"
    REQUESTS.labels(route, method, response.status_code).inc()
    REQUEST_SECONDS.labels(route).observe(time.perf_counter() - started)
    return response
