"""From vote files straight to columns, without the times, keys and text that ratings ignore."""

from array import array
from collections import Counter
from collections.abc import Sequence
from functools import partial
from math import nan

import numpy as np

from ratings import columns
from ratings.arrays import Flags
from ratings.battles import STYLE_FEATURES, Battles, Collector
from ratings.formats import keys
from ratings.formats.containers.records import FilePath
from ratings.formats.containers.source import Progress
from ratings.formats.labels import fold
from ratings.formats.layouts import conversations, details
from ratings.formats.layouts.arenas import Battle
from ratings.formats.reader import check_model_count, scan
from ratings.formats.vote import SCORE_OF_A
from ratings.integrity import Trust, cap_networks

OTHER_CATEGORY = "other_category"
IN_EARLIER_FILE = "in_earlier_file"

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

    As on the site, the guests of one `voter_network` are one voter, whose weight is capped.
    `style` also reads style features. `category` keeps one category, in any letter case.
    `skipped` is filled with counts of rows by reason, and `progress` is given the share read.
    """
    skipped = Counter() if skipped is None else skipped
    selection = _Selection(
        style=style, category=category, skipped=skipped, several_files=len(paths) > 1
    )
    for done, path in enumerate(paths):
        report = progress and partial(_overall, progress, done, len(paths))
        for _ in scan(path, selection.add, skipped=skipped, needs_text=style, progress=report):
            pass
        selection.end_file()
    return selection.battles()


def _overall(progress: Progress, done: int, files: int, share: float) -> None:
    progress((done + share) / files)


class _Selection:
    """The votes that count. Style takes 32 more bytes for each."""

    def __init__(
        self, *, style: bool, category: str | None, skipped: Counter[str], several_files: bool
    ) -> None:
        self._category = category and fold(category)
        self._skipped = skipped
        self._votes = Collector()
        self._networks: set[str] = set()
        # Only a vote that is in two files is a repeat.
        self._repeats = _Repeats() if several_files else None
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
        if network := details.network(fields, salt=b""):
            self._networks.add(network)
        voter = network or details.voter(fields, salt=b"")
        self._votes.add(model_a, model_b, score, voter, conversations.prompt_id(fields))
        if self._repeats:
            self._repeats.add(battle)
        check_model_count(len(self._votes.models))
        for side, counts in self._styles.items():
            counts.extend(conversations.style(fields, side) or _UNKNOWN_STYLE)

    def end_file(self) -> None:
        if self._repeats:
            self._repeats.end_file()

    def battles(self) -> Battles:
        counts = [
            np.asarray(side).reshape(-1, len(STYLE_FEATURES)) for side in self._styles.values()
        ]
        styled = counts and not np.isnan(counts[0] + counts[1]).all()
        battles = self._votes.battles(columns.style_differences(*counts) if styled else None)
        if self._repeats and (repeated := self._repeats.found()).any():
            self._skipped[IN_EARLIER_FILE] += int(repeated.sum())
            battles = battles.select(~repeated)
        if not self._networks:
            return battles
        return cap_networks(battles, Trust.of(battles.voters, networks=self._networks).networks)


class _Repeats:
    """Votes that an earlier file holds too. A vote takes 8 bytes, which are 0 if it has no mark."""

    def __init__(self) -> None:
        self._marks, self._ends = array("q"), [0]

    def add(self, battle: Battle) -> None:
        self._marks.append(hash(keys.unique_mark(battle)))

    def end_file(self) -> None:
        self._ends.append(len(self._marks))

    def found(self) -> Flags:
        marks = np.asarray(self._marks)
        _, first, places = np.unique(marks, return_index=True, return_inverse=True)
        start_of_file = np.repeat(self._ends[:-1], np.diff(self._ends))
        return (marks != hash(b"")) & (first[places] < start_of_file)
