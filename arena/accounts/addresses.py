"""What stands for a caller's IP address in a rate limit."""

import ipaddress

from arena.core.encryption import fingerprint


def address_key(address: str) -> str:
    """A keyed hash, so that the limits' store holds no address."""
    return fingerprint("address", _network(address))


def _network(address: str) -> str:
    """One IPv6 subscriber has a whole /64 of addresses to choose from."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))
