"""From vote files straight to columns, without the times, keys and text that ratings ignore."""

from array import array
from collections import Counter
from collections.abc import Sequence
from functools import partial
from math import nan

import numpy as np

from ratings import columns
from ratings.battles import STYLE_FEATURES, UNKNOWN_VOTER, Battles
from ratings.formats import conversations, details
from ratings.formats.layouts import Battle
from ratings.formats.reader import check_model_count, scan
from ratings.formats.records import FilePath
from ratings.formats.source import Progress
from ratings.formats.vote import SCORE_OF_A

OTHER_CATEGORY = "other_category"

_UNKNOWN_STYLE = (nan,) * len(STYLE_FEATURES)


def read_battles(
    paths: Sequence[FilePath],
    *,
    style: bool = False,
    category: str | None = None,
    skipped: Counter[str] | None = None,
    progress: Progress | None = None,
) -> Battles:
    """The votes that count in all the files. Excluded ones are skipped under their own reason.

    `style` also reads style features. `category` keeps one category, in any letter case.
    `skipped` is filled with counts of rows by reason, and `progress` is given the share read.
    """
    skipped = Counter() if skipped is None else skipped
    collector = _Collector(style=style, category=category, skipped=skipped)
    for done, path in enumerate(paths):
        report = progress and partial(_overall, progress, done, len(paths))
        for _ in scan(path, collector.add, skipped=skipped, needs_text=style, progress=report):
            pass
    return collector.battles()


def _overall(progress: Progress, done: int, files: int, share: float) -> None:
    progress((done + share) / files)


class _Collector:
    """Packed arrays hold a vote in 20 bytes, and in 52 with style."""

    def __init__(self, *, style: bool, category: str | None, skipped: Counter[str]) -> None:
        self._category = category and category.strip().casefold()
        self._skipped = skipped
        self._models: dict[str, int] = {}
        self._voters: dict[str, int] = {}
        self._a, self._b, self._voter = array("i"), array("i"), array("i")
        self._score = array("d")
        self._styles = {side: array("f") for side in "ab"} if style else {}

    def add(self, battle: Battle) -> None:
        model_a, model_b, outcome, fields, chance_a, _ = battle
        if reason := details.excluded_reason(fields):
            self._skipped[reason] += 1
            return
        if self._category and details.category(fields).casefold() != self._category:
            self._skipped[OTHER_CATEGORY] += 1
            return
        models, voters = self._models, self._voters
        self._a.append(models.setdefault(model_a, len(models)))
        self._b.append(models.setdefault(model_b, len(models)))
        check_model_count(len(models))
        self._score.append(SCORE_OF_A[outcome] if chance_a is None else chance_a)
        voter = details.voter(fields, salt=b"")
        self._voter.append(voters.setdefault(voter, len(voters)) if voter else UNKNOWN_VOTER)
        for side, counts in self._styles.items():
            counts.extend(conversations.style(fields, side) or _UNKNOWN_STYLE)

    def battles(self) -> Battles:
        counts = [
            np.asarray(side).reshape(-1, len(STYLE_FEATURES)) for side in self._styles.values()
        ]
        styled = counts and not np.isnan(counts[0] + counts[1]).all()
        return Battles(
            models=tuple(self._models),
            a=np.asarray(self._a),
            b=np.asarray(self._b),
            score=np.asarray(self._score),
            voter=np.asarray(self._voter) if self._voters else None,
            voters=tuple(self._voters),
            style=columns.style_differences(*counts) if styled else None,
        )
