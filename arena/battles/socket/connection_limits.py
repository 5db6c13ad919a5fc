"""How many sockets each browser and address holds to this process."""

from collections import Counter

from django.conf import settings

from arena.battles.voters import Visitor

_taken: Counter[str] = Counter()


def admit_socket(visitor: Visitor) -> bool:
    if (
        _taken[visitor.browser] >= settings.RINGSIDE_SOCKETS_PER_VOTER
        or _taken[visitor.address] >= settings.RINGSIDE_SOCKETS_PER_ADDRESS
    ):
        return False
    _taken.update((visitor.browser, visitor.address))
    return True


def release_socket(visitor: Visitor) -> None:
    for key in (visitor.browser, visitor.address):
        _taken[key] -= 1
        if not _taken[key]:
            del _taken[key]
