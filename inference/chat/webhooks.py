"""Outgoing webhooks, signed as the Standard Webhooks specification says."""

import base64
import json
import uuid
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from standardwebhooks import Webhook

from inference.chat.transport import Budget, Target, post, read_body
from inference.errors import ModelFailed

MAX_ANSWER_BYTES = 256 * 2**10
_PREFIX = "whsec_"


def check_secret(secret: str) -> None:
    try:
        key = base64.b64decode(secret.removeprefix(_PREFIX), validate=True)
    except ValueError:
        key = b""
    if not 24 <= len(key) <= 64:
        raise ValueError(f"A signing secret is {_PREFIX} followed by 24 to 64 bytes in base64.")


async def send_webhook(
    url: str,
    secret: str,
    payload: Mapping[str, Any],
    *,
    timeout_seconds: float,
    allow_private: bool = False,
    message_id: str | None = None,
) -> bytes:
    """Returns the answer's body. Repeat `message_id` on a retry, so the receiver can tell."""
    try:
        check_secret(secret)
    except ValueError as error:
        raise ModelFailed(str(error)) from None
    body = json.dumps(payload).encode()
    message_id = message_id or f"msg_{uuid.uuid4().hex}"
    now = datetime.now(UTC)
    headers = {
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(message_id, now, body.decode()),
    }
    target = Target(url, headers, secret.removeprefix(_PREFIX), allow_private)
    async with post(target, body, Budget(timeout_seconds)) as response:
        return await read_body(response, MAX_ANSWER_BYTES)
