"""What can be known of many votes without reading them again."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

MOST_REASONS_LISTED = 20
OTHER_REASONS = "Other reasons."
_MODULUS = 1 << 64


@dataclass(frozen=True)
class Totals:
    """`checksum` adds up a hash of each counted vote, so a part's can be taken from the whole's."""

    counted: int = 0
    styled: int = 0
    checksum: int = 0
    excluded: Counter[str] = field(default_factory=Counter)

    def exclusions(self) -> dict[str, int]:
        """The number of votes left out for each reason. Rare ones are put together."""
        listed = Counter(dict(self.excluded.most_common(MOST_REASONS_LISTED)))
        listed[OTHER_REASONS] += self.excluded.total() - listed.total()
        return dict(+listed)

    def checksum_without(self, part: "Totals") -> int:
        return (self.checksum - part.checksum) % _MODULUS


def added(parts: Iterable[Totals]) -> Totals:
    counted = styled = checksum = 0
    excluded: Counter[str] = Counter()
    for part in parts:
        counted += part.counted
        styled += part.styled
        checksum += part.checksum
        if part.excluded:
            excluded.update(part.excluded)
    return Totals(counted, styled, checksum % _MODULUS, excluded)


def totals_by_category(labels: Sequence[str], rows: NDArray[np.void]) -> dict[str, Totals]:
    """Of one block. Every vote is in the blank category."""
    hashes, counted = _hashes(rows), rows["reason"] == 0
    styled = ~np.isnan(rows["style"][:, 0])

    def of(chosen: NDArray[np.bool_]) -> Totals:
        reasons = np.bincount(rows["reason"][chosen & ~counted]).tolist()
        chosen = chosen & counted
        excluded = +Counter(dict(zip(labels, reasons, strict=False)))
        checksum = int(hashes[chosen].sum())
        return Totals(int(chosen.sum()), int(styled[chosen].sum()), checksum, excluded)

    codes = np.unique(rows["category"]).tolist()
    named = {labels[code]: of(rows["category"] == code) for code in codes if code}
    return named | {"": of(np.ones(len(rows), bool))}


def _hashes(rows: NDArray[np.void]) -> NDArray[np.uint64]:
    """Of each row's bytes, but for the codes that shift when its block gains a label."""
    plain = rows.copy()
    for column in ("category", "reason", "tags", "language", "topic"):
        plain[column] = 0
    width = rows.dtype.itemsize
    hashes = plain.view(np.uint8).reshape(-1, width) @ np.random.PCG64(0).random_raw(width)
    hashes ^= hashes >> np.uint64(32)
    return hashes * hashes + hashes
