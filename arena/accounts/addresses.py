"""What stands for a caller's IP address in a rate limit, and beside a vote."""

import ipaddress

from django.conf import settings

from arena.core.encryption import fingerprint


def address_key(address: str) -> str:
    """A keyed hash, so that the limits' store holds no address."""
    return fingerprint("address", _network(address))


def network_key(address: str) -> str:
    """A keyed hash of its IPv4 /24 or IPv6 /48. Empty on a network that the operator trusts."""
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:  # Callers whose address is not known are all one network.
        return fingerprint("network", "")
    if isinstance(parsed, ipaddress.IPv6Address):
        parsed = parsed.ipv4_mapped or parsed
    if any(parsed in ipaddress.ip_network(each) for each in settings.RINGSIDE_TRUSTED_NETWORKS):
        return ""
    if isinstance(parsed, ipaddress.IPv6Address):
        # 6to4 gives every IPv4 address a /48 of its own.
        parsed = parsed.sixtofour or parsed
    prefix = parsed.packed[: 3 if parsed.version == 4 else 6]
    return fingerprint("network", prefix.hex())


def _network(address: str) -> str:
    """One IPv6 subscriber has a whole /64 of addresses to choose from."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))
