"""What a server's status and words mean for the request."""

import math
import re
import time
from email.utils import parsedate_to_datetime

from inference.errors import InputFlagged, ModelBusy, ModelError, ModelFailed, RequestRejected

_FLAGGED = re.compile(r"(?i)flagged|moderation|content[ _](filter|management|policy|exists risk)")


def refusal_of(status: int, detail: str, retry_after: str) -> ModelError:
    """`detail` is the server's own reason, already redacted."""
    if 300 <= status < 400:
        return ModelFailed(f"The server answered with a redirect ({status}); give its final URL.")
    reason = f": {detail[:300]}" if detail else "."
    if status == 401 or (status == 403 and not detail):
        return ModelFailed(f"The server refused the credentials ({status}){reason}")
    if status == 404 and not detail:
        return ModelFailed("The server answered 404; check the base URL and the model's name.")
    message = f"The server answered {status}{reason}"
    if status in (400, 403) and _FLAGGED.search(detail):
        return InputFlagged(message)
    # A prompt above a whole minute's allowance is never taken, however long one waits.
    if status == 413 or (status == 429 and "request too large" in detail.lower()):
        return RequestRejected(message, f"Request too large. {detail}")
    if status in (429, 503, 529):
        return ModelBusy(message, _retry_after_seconds(retry_after))
    # llama.cpp answers 500 when a chat template refuses the messages.
    if status in (400, 422) or (status == 500 and re.search("(?i)template|jinja|role", detail)):
        return RequestRejected(message, detail)
    return ModelFailed(message)


def _retry_after_seconds(header: str) -> float | None:
    try:
        seconds = float(header)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(header).timestamp() - time.time()
        except (ValueError, OverflowError):
            return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None
