"""Refusals in OpenAI's shape, whose status tells its clients whether to try again."""

from typing import Any

from django.http import JsonResponse

from arena.core.errors import RateLimited, Refusal
from inference.chat.events import ReplyFiltered
from inference.errors import (
    InputFlagged,
    ModelBusy,
    ModelError,
    ModelTimedOut,
    OverBudget,
    PromptTooLong,
    ReplyBlocked,
    RequestRejected,
)

OUT_OF_BUDGET = "insufficient_quota"
SAFETY_REFUSALS = (InputFlagged, ReplyBlocked, ReplyFiltered)
_CODES = {502: "model_failed", 503: "service_unavailable", 504: "model_timed_out"}


class GatewayError(Refusal):
    def __init__(
        self, status: int, message: str, *, code: str | None = None, param: str | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param


def refusal_for(error: ModelError, model: str) -> Refusal:
    """A server's own words may quote the recipe, so only its complaint about a request is shown."""
    match error:
        case PromptTooLong():
            message = f"The system text and the newest message are too long for {model}."
            return GatewayError(400, message, code="context_length_exceeded", param="messages")
        case _ if isinstance(error, SAFETY_REFUSALS):
            message = f"The safety filter of {model} refused this request."
            return GatewayError(400, message, code="content_filter")
        case RequestRejected():
            return GatewayError(400, f"{model} refused the request. {error}")
        case ModelBusy() | OverBudget():
            return GatewayError(503, f"{model} cannot answer just now.", code="model_unavailable")
        case ModelTimedOut():
            return GatewayError(504, f"{model} took too long.")
    return GatewayError(502, f"{model} failed to reply.")


def error_body(refusal: Refusal) -> dict[str, Any]:
    code = getattr(refusal, "code", None) or _CODES.get(refusal.status)
    param = getattr(refusal, "param", None)
    kind = "server_error" if refusal.status >= 500 else "invalid_request_error"
    if isinstance(refusal, RateLimited):
        kind, code = "requests", "rate_limit_exceeded"
    elif code == OUT_OF_BUDGET:
        kind = code
    return {"error": {"message": str(refusal), "type": kind, "param": param, "code": code}}


def error_response(refusal: Refusal) -> JsonResponse:
    response = JsonResponse(error_body(refusal), status=refusal.status)
    if isinstance(refusal, RateLimited):
        response["Retry-After"] = refusal.retry_after_seconds
    elif refusal.status == 429:
        response["X-Should-Retry"] = "false"
    elif refusal.status == 401:
        response["WWW-Authenticate"] = "Bearer"
    return response
