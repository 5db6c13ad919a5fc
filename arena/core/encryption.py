"""Secrets at rest, under a key derived from the site's secret key."""

import base64
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.db import models
from django.utils.crypto import salted_hmac

from arena.core.errors import Conflict


class UnreadableSecret(Conflict):
    pass


class Secret:
    """Holds ciphertext, so that printing, logging or serialising it gives nothing away."""

    def __init__(self, ciphertext: str = "") -> None:
        self.ciphertext = ciphertext

    @classmethod
    def seal(cls, plaintext: str | None) -> "Secret":
        return cls(_cipher().encrypt(plaintext.encode()).decode() if plaintext else "")

    def reveal(self) -> str:
        try:
            return _cipher().decrypt(self.ciphertext).decode() if self else ""
        except InvalidToken:
            raise UnreadableSecret(
                "A stored secret was encrypted under another secret key; restore that key, "
                "or send the secret again."
            ) from None

    def __bool__(self) -> bool:
        return bool(self.ciphertext)

    def __repr__(self) -> str:
        return "<secret>" if self else "<no secret>"


class SecretField(models.Field):
    """A column of `Secret`s."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"default": Secret, "blank": True, "editable": False, **options})

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *_: object) -> Secret:
        return Secret(value or "")

    def to_python(self, value: Secret | str) -> Secret:
        return value if isinstance(value, Secret) else Secret(value)

    def get_prep_value(self, value: Secret) -> str:
        if not isinstance(value, Secret):
            raise TypeError("Store Secret.seal(text), not the text.")
        return value.ciphertext

    def value_to_string(self, obj: models.Model) -> str:
        return self.get_prep_value(getattr(obj, self.attname))


def fingerprint(purpose: str, value: str) -> str:
    """A keyed hash, for what must be recognised again and not stored, such as an address."""
    return salted_hmac(purpose, value, algorithm="sha256").hexdigest()[:32]


def _cipher() -> Fernet:
    key = salted_hmac("arena.core.encryption", "secrets", algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
