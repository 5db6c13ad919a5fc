"""What each web process counts for Prometheus."""

import time
from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase
from prometheus_client import Counter, Histogram

_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}

REQUESTS = Counter("ringside_http_requests", "Requests answered.", ["route", "method", "status"])
REQUEST_SECONDS = Histogram(
    "ringside_http_request_seconds",
    "Time until a response begins.",
    ["route"],
    buckets=(0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30),
)
TURNS = Counter("ringside_turns", "Turns of battles, by how they ended.", ["state"])

View = Callable[[HttpRequest], HttpResponseBase]


def count_requests(get_response: View) -> View:
    """Labels come from closed sets, so that no client can make them grow."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        started = time.perf_counter()
        response = get_response(request)
        route = f"/{request.resolver_match.route}" if request.resolver_match else "other"
        method = request.method if request.method in _METHODS else "other"
        REQUESTS.labels(route, method, response.status_code).inc()
        REQUEST_SECONDS.labels(route).observe(time.perf_counter() - started)
        return response

    return middleware
