"""The votes that a training learns from."""

from collections.abc import Iterator, Mapping

from arena.core.errors import InvalidInput
from arena.leaderboard.exports.preferences import preference_pairs
from arena.leaderboard.slices.forms import FILTERS, read_slice
from inference.training.job import Pair

TRAINING_FILTERS = (*FILTERS, "model")


def pairs_for(filters: Mapping[str, str]) -> Iterator[Pair]:
    """Refuses a faulty filter at once, and reads the votes only as they are asked for."""
    if unknown := filters.keys() - TRAINING_FILTERS:
        raise InvalidInput(dict.fromkeys(unknown, "Unknown filter."))
    return preference_pairs(read_slice(filters), model=filters.get("model", ""))
