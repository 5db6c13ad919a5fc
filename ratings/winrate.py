"""Models' win rates against a baseline, by AlpacaEval's definitions."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ratings.fitting.length_control import Controlled, Verdicts, control_length
from ratings.formats.alpaca import Annotation


@dataclass(frozen=True)
class WinRate:
    """Rates and the error are in percent, and None where there are too few verdicts.

    `length_control_reason` says why the length-controlled rate is None.
    """

    win_rate: float | None
    standard_error: float | None
    n_total: int
    n_wins: int
    n_wins_base: int
    n_draws: int
    n_failed: int
    avg_length: int | None
    length_controlled_win_rate: float | None
    length_control_reason: str | None


def win_rate(annotations: Iterable[Annotation]) -> WinRate:
    """Of one model alone, so without length control."""
    return win_rates([annotations])[0]


def win_rates(models: Iterable[Iterable[Annotation]]) -> list[WinRate]:
    """From each model's annotations. Length control joins those with one judge and baseline.

    Failed judgements count only towards `n_failed` and `avg_length`. Preference 0 is a draw.
    """
    annotations = [list(each) for each in models]
    verdicts = [_verdicts(items) for items in annotations]
    controlled, peers = {}, defaultdict(list)
    for place, items in enumerate(annotations):
        if obstacle := _obstacle(items):
            controlled[place] = Controlled(None, obstacle)
        else:
            peers[frozenset((item.annotator, item.generator_1) for item in items)].append(place)
    for places in peers.values():
        controlled |= zip(places, control_length([verdicts[n] for n in places]), strict=True)
    return [_figures(items, verdicts[n], controlled[n]) for n, items in enumerate(annotations)]


def _verdicts(items: Sequence[Annotation]) -> Verdicts:
    judged = [
        (item.instruction, (item.preference or 1.5) - 1, len(item.output_2) - len(item.output_1))
        for item in items
        if item.preference is not None and not np.isnan(item.preference)
    ]
    if not all(0 <= score <= 1 for _, score, _ in judged):
        raise ValueError("a preference must be 0, None, or between 1 and 2")
    return Verdicts(*zip(*sorted(judged), strict=True)) if judged else Verdicts((), (), ())


def _obstacle(items: Sequence[Annotation]) -> str:
    texts = "instruction", "output_1", "output_2"
    if not all(any(getattr(item, name) for item in items) for name in texts):
        return "Length control needs the instructions and both replies."
    if len({(item.generator_1, item.generator_2) for item in items}) > 1:
        return "Length control needs each model's annotations on their own."
    return ""


def _figures(items: Sequence[Annotation], verdicts: Verdicts, controlled: Controlled) -> WinRate:
    scores, count = np.array(verdicts.scores), len(verdicts.scores)
    has_text = any(item.output_1 or item.output_2 for item in items)
    return WinRate(
        win_rate=float(100 * scores.mean()) if count else None,
        standard_error=float(100 * scores.std(ddof=1) / np.sqrt(count)) if count > 1 else None,
        n_total=count,
        n_wins=int((scores > 0.5).sum()),
        n_wins_base=int((scores < 0.5).sum()),
        n_draws=int((scores == 0.5).sum()),
        n_failed=len(items) - count,
        avg_length=int(np.mean([len(item.output_2) for item in items])) if has_text else None,
        length_controlled_win_rate=controlled.rate,
        length_control_reason=controlled.reason,
    )
