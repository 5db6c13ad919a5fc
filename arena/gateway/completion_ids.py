"""A completion's id holds what feedback needs, so that answering stores no row."""

import secrets
from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import NamedTuple
from uuid import UUID

from django.utils.crypto import constant_time_compare

from arena.core.encryption import fingerprint

PREFIX = "chatcmpl-"


class SingleId(NamedTuple):
    submission_id: int
    user_digest: str


def duel_id(conversation_id: UUID) -> str:
    return PREFIX + conversation_id.hex


def conversation_in(completion_id: str) -> UUID | None:
    try:
        conversation_id = UUID(completion_id.removeprefix(PREFIX))
    except ValueError:
        return None
    return conversation_id if completion_id == duel_id(conversation_id) else None


def user_digest(product_id: int, user_id: str) -> str:
    return fingerprint("product user", f"{product_id}:{user_id}")[:16]


def single_id(product_id: int, submission_id: int, user_id: str) -> str:
    user = bytes.fromhex(user_digest(product_id, user_id))
    return _signed(product_id, secrets.token_bytes(9) + user + submission_id.to_bytes(5))


def read_single_id(product_id: int, completion_id: str) -> SingleId | None:
    """None unless the gateway gave this id to that product."""
    try:
        facts = urlsafe_b64decode(completion_id.removeprefix(PREFIX))[:22]
    except ValueError:
        return None
    if not constant_time_compare(completion_id, _signed(product_id, facts)):
        return None
    return SingleId(int.from_bytes(facts[17:]), facts[9:17].hex())


def _signed(product_id: int, facts: bytes) -> str:
    signature = bytes.fromhex(fingerprint("completion", f"{product_id}:{facts.hex()}"))[:8]
    return PREFIX + urlsafe_b64encode(facts + signature).decode()
