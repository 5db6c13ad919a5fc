"""Where the leaderboard leaves its figures for the matchmaker."""

import uuid
from functools import lru_cache

from django.db.models import QuerySet

from arena.battles.models import PairingGains
from arena.core.database import write_transaction
from arena.core.prepared import Prepared
from ratings.matchmaking import Gains


@write_transaction()
def store_gains(gains: Gains) -> None:
    PairingGains.objects.update_or_create(
        id=1, defaults={"version": uuid.uuid4(), "data": gains.to_bytes()}
    )


def gains_version() -> uuid.UUID | None:
    return _versions.first()


@Prepared
def _versions() -> QuerySet[PairingGains, uuid.UUID]:
    return PairingGains.objects.values_list("version", flat=True)


@lru_cache(maxsize=1)
def load_gains(version: uuid.UUID | None) -> Gains:
    """The version only keys the cache: gains that were stored meanwhile serve as well."""
    data = PairingGains.objects.values_list("data", flat=True).first() if version else None
    return Gains.from_bytes(bytes(data)) if data else Gains.empty()
