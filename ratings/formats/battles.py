"""From vote files straight to columns, without the times, keys and text that ratings ignore."""

from array import array
from collections import Counter
from collections.abc import Sequence
from functools import partial
from math import nan

import numpy as np

from ratings import columns
from ratings.battles import STYLE_FEATURES, Battles, Collector
from ratings.formats.containers.records import FilePath
from ratings.formats.containers.source import Progress
from ratings.formats.labels import fold
from ratings.formats.layouts import conversations, details
from ratings.formats.layouts.arenas import Battle
from ratings.formats.reader import check_model_count, scan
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
    selection = _Selection(style=style, category=category, skipped=skipped)
    for done, path in enumerate(paths):
        report = progress and partial(_overall, progress, done, len(paths))
        for _ in scan(path, selection.add, skipped=skipped, needs_text=style, progress=report):
            pass
    return selection.battles()


def _overall(progress: Progress, done: int, files: int, share: float) -> None:
    progress((done + share) / files)


class _Selection:
    """The votes that count. Style takes 32 more bytes for each."""

    def __init__(self, *, style: bool, category: str | None, skipped: Counter[str]) -> None:
        self._category = category and fold(category)
        self._skipped = skipped
        self._votes = Collector()
        self._styles = {side: array("f") for side in "ab"} if style else {}

    def add(self, battle: Battle) -> None:
        model_a, model_b, outcome, fields, chance_a, _ = battle
        if reason := details.excluded_reason(fields):
            self._skipped[reason] += 1
            return
        if self._category and fold(details.category(fields)) != self._category:
            self._skipped[OTHER_CATEGORY] += 1
            return
        score = SCORE_OF_A[outcome] if chance_a is None else chance_a
        voter = details.voter(fields, salt=b"")
        self._votes.add(model_a, model_b, score, voter, conversations.prompt_id(fields))
        check_model_count(len(self._votes.models))
        for side, counts in self._styles.items():
            counts.extend(conversations.style(fields, side) or _UNKNOWN_STYLE)

    def battles(self) -> Battles:
        counts = [
            np.asarray(side).reshape(-1, len(STYLE_FEATURES)) for side in self._styles.values()
        ]
        styled = counts and not np.isnan(counts[0] + counts[1]).all()
        return self._votes.battles(columns.style_differences(*counts) if styled else None)
