"""Tells an owner's webhook of each change of status, until it has heard."""

import asyncio
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from arena.core.database import write_transaction
from arena.core.encryption import UnreadableSecret
from arena.core.leases import hold_lease
from arena.submissions.models import StatusChange, WebhookDelivery
from arena.submissions.queueing import request_deliveries
from inference.chat.webhooks import send_webhook
from inference.errors import ModelError

RETRY_SECONDS = (5, 60, 300, 1800, 7200, 21600, 86400)
TIMEOUT_SECONDS = 10
BATCH_SIZE = 50


def announce(change: StatusChange) -> None:
    """Call it in the transaction that makes the change."""
    if change.submission.webhook_url:
        WebhookDelivery.objects.create(change=change, due_at=change.created_at)
        request_deliveries()


def due_deliveries() -> QuerySet[WebhookDelivery]:
    return WebhookDelivery.objects.filter(due_at__lte=timezone.now())


def deliver_due() -> None:
    """The lease keeps slow receivers to one worker thread between them."""
    with hold_lease("webhooks") as claim:
        if claim is None:
            return
        due = due_deliveries().select_related("change__submission").order_by("due_at")
        deliveries = list(due[:BATCH_SIZE])
        errors = asyncio.run(_send_all(deliveries))
        with write_transaction():
            for delivery, error in zip(deliveries, errors, strict=True):
                _record(delivery, error)


async def _send_all(deliveries: list[WebhookDelivery]) -> list[str]:
    return await asyncio.gather(*map(_send, deliveries))


async def _send(delivery: WebhookDelivery) -> str:
    """What went wrong, if anything."""
    submission = delivery.change.submission
    if not submission.webhook_url:  # It was removed while this message waited.
        return ""
    try:
        await send_webhook(
            submission.webhook_url.reveal(),
            submission.webhook_secret.reveal(),
            _payload(delivery.change),
            timeout_seconds=TIMEOUT_SECONDS,
            allow_private=submission.webhook_allow_private,
            message_id=f"msg_{delivery.message_id.hex}",
        )
    except (ModelError, UnreadableSecret) as error:
        return str(error)
    return ""


def _payload(change: StatusChange) -> dict[str, Any]:
    return {
        "type": f"submission.{change.status}",
        "timestamp": change.created_at.isoformat(),
        "data": {
            "submission_id": change.submission.submission_id,
            "status": change.status,
            "previous_status": change.previous_status or None,
            "actor": change.actor,
            "reason": change.reason,
            "evidence": change.evidence,
        },
    }


def _record(delivery: WebhookDelivery, error: str) -> None:
    now = timezone.now()
    delivery.due_at = None
    if not error:
        delivery.delivered_at = now
    elif delivery.attempts < len(RETRY_SECONDS):
        delivery.due_at = now + timedelta(seconds=RETRY_SECONDS[delivery.attempts])
    delivery.attempts += 1
    delivery.last_error = error
    delivery.save()
