"""Changes of champion. They are decided in the arena's review, on the votes that retire models."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from django.db.models import QuerySet

from arena.gateway.champions import crown, current_reigns, servable_submissions
from arena.gateway.keys import approved_submissions, live_keys
from arena.gateway.models import Reign
from arena.leaderboard.compute.inputs import current_inputs
from arena.leaderboard.retirement.hearing import Hearing
from arena.leaderboard.retirement.risk import contenders_of
from arena.leaderboard.slices.labelling import label_counts
from arena.leaderboard.slices.selection import tagged_votes
from arena.leaderboard.vote_cache.packing import current_vote_cache
from arena.submissions.lifecycle.roster import roster_lock
from arena.submissions.models import Submission
from ratings.arrays import Flags
from ratings.battles import Battles
from ratings.integrity import Review
from ratings.retirement import Contender

# Callers choose the tags, and each costs a fit.
MOST_TAGS = 50

Seat = tuple[str, int | None]
OVERALL: Seat = ("", None)


@dataclass(frozen=True)
class Seating:
    """All that a decision rests on, besides the votes."""

    reigns: dict[Seat, Reign]
    eligible: dict[str, int]
    models_of_keys: dict[int, set[str]]

    def holder(self, seat: Seat) -> str | None:
        return self.reigns[seat].submission.submission_id if seat in self.reigns else None


@dataclass(frozen=True)
class Decision:
    model: str | None
    reason: str = ""
    held: str = ""
    evidence: dict[str, Any] = field(default_factory=dict)


def decide_champions(hearing: Hearing) -> Callable[[], None] | None:
    """What to do under the roster lock, if anything."""
    seating = _current_seating()
    contenders = contenders_of(hearing.vote_cache, hearing.inputs)
    eligible = [each for each in contenders if each.model in seating.eligible]
    overall = _overall(hearing.review, eligible, seating)
    decisions = dict.fromkeys(seating.reigns, Decision(None)) | {OVERALL: overall}
    for key_id, models in seating.models_of_keys.items():
        if overall.model not in models:
            own = [each for each in contenders if each.model in models]
            decisions["", key_id] = _decide(hearing.review, own, seating.holder(("", key_id)))
    if overall.model:
        decisions |= _specialists(hearing, eligible, seating, overall.model)
    news = {
        seat: decision
        for seat, decision in decisions.items()
        if decision.model != seating.holder(seat)
        or (decision.model and decision.held != seating.reigns[seat].held)
    }
    return partial(_carry_out, news, seating) if news else None


def fill_empty_seat() -> None:
    """The first champion, or the next after one has left, need not wait for a vote."""
    reign = current_reigns().filter(tag="", key=None)
    eligible = _eligible()
    if reign.filter(submission__in=eligible).exists() or not (reign.exists() or eligible.exists()):
        return
    seating, hearing = _current_seating(), Hearing(current_vote_cache(), current_inputs())
    contenders = contenders_of(hearing.vote_cache, hearing.inputs)
    able = [each for each in contenders if each.model in seating.eligible]
    decision = _overall(hearing.review, able, seating)
    with roster_lock():
        _carry_out({OVERALL: decision}, seating)


def _eligible() -> QuerySet[Submission]:
    return approved_submissions() & servable_submissions()


def _current_seating() -> Seating:
    named = live_keys().filter(submission_ids__isnull=False)
    servable = set(servable_submissions().values_list("submission_id", flat=True))
    return Seating(
        {(each.tag, each.key_id): each for each in current_reigns()},
        dict(_eligible().values_list("submission_id", "pk")),
        {key.pk: servable.intersection(key.submission_ids or ()) for key in named},
    )


def _overall(review: Review, eligible: list[Contender], seating: Seating) -> Decision:
    holder = seating.holder(OVERALL)
    if holder in seating.eligible and seating.reigns[OVERALL].is_pinned:
        return Decision(holder)
    return _decide(review, eligible, holder)


def _decide(
    review: Review, contenders: list[Contender], holder: str | None, *, tags: int = 1
) -> Decision:
    choice, table = review.champion(contenders, holder, tags=tags), review.table
    records = {each.model: each for each in contenders}
    evidence: dict[str, Any] = {"previous": holder}
    if choice.model in records:
        record = records[choice.model]
        evidence |= {"battles": record.battles, "voters": record.voters}
    if choice.model and holder in records and choice.model != holder:
        gap, error = table.difference(choice.model, holder) or (None, None)
        evidence |= {"gap": gap, "error": error, "confidence": review.policy.confidence}
        evidence |= {"comparisons": tags * (len(contenders) - 1)}
    has_left = holder and holder not in records
    reason = f"{holder} has left. {choice.reason}" if has_left else choice.reason
    return Decision(choice.model, reason, choice.held or "", evidence)


def _specialists(
    hearing: Hearing, eligible: list[Contender], seating: Seating, champion: str
) -> dict[Seat, Decision]:
    """A tag has a seat only while someone has passed the champion on that tag's own votes."""
    seated = {tag for tag, _ in seating.reigns if tag}
    tagged = dict(_votes_by_tag(hearing, seated))
    decisions: dict[Seat, Decision] = {}
    for tag, rows in tagged.items():
        holder = seating.holder((tag, None))
        rival = holder if holder in seating.eligible else champion
        part = Hearing(hearing.vote_cache, hearing.inputs, rows)
        contenders = [_record_in(part.battles, each) for each in eligible]
        decision = _decide(part.review, contenders, rival, tags=len(tagged))
        hearing.take_disputes_of(part)
        is_needed = decision.model == holder or decision.model != champion
        decisions[tag, None] = decision if is_needed else Decision(None)
    return decisions


def _votes_by_tag(hearing: Hearing, seated: set[str]) -> Iterator[tuple[str, Flags]]:
    """Flags over the counted votes, for the commonest tags and those that have a seat."""
    votes, enough = hearing.votes, hearing.inputs.policy.min_battles
    common = label_counts(votes, "tag").most_common(MOST_TAGS)
    for tag in seated.union(name for name, count in common if count >= enough):
        if (rows := np.isin(votes.counted_ids, tagged_votes(votes, tag).counted_ids)).any():
            yield tag, rows


def _record_in(battles: Battles, contender: Contender) -> Contender:
    if contender.model not in battles.models or battles.voter is None:
        return replace(contender, battles=0, voters=0)
    place = battles.models.index(contender.model)
    voters = battles.voter[(battles.a == place) | (battles.b == place)]
    return replace(contender, battles=len(voters), voters=len(np.unique(voters)))


def _carry_out(decisions: dict[Seat, Decision], seating: Seating) -> None:
    if _current_seating() != seating:
        return
    for (tag, key_id), decision in decisions.items():
        if decision.model == seating.holder((tag, key_id)):
            current_reigns().filter(tag=tag, key=key_id).update(held=decision.held)
            continue
        chosen = Submission.objects.filter(submission_id=decision.model or "")
        row = asdict(decision)
        del row["model"]
        crown(chosen.values_list("pk", flat=True).first(), tag=tag, key_id=key_id, **row)
