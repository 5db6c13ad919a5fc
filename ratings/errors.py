from collections.abc import Mapping


class InvalidInput(ValueError):
    """Votes or settings that cannot be used. The message names the cause."""


def refuse_unless(rules: Mapping[str, bool]) -> None:
    """Raises one error that names every rule that does not hold."""
    broken = [rule for rule, holds in rules.items() if not holds]
    if broken:
        raise InvalidInput("; ".join(broken) + ".")


# The fit holds several models × models matrices: about 8 GB at this size.
MAX_MODELS = 10_000
