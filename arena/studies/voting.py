"""Handing out pairs, and taking votes."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from django.utils import timezone

from arena.battles.turns.leaks import Identity
from arena.battles.turns.masks import NameMask
from arena.battles.turns.starting import identities_of
from arena.core.database import write_transaction
from arena.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from arena.evaluations.models import Prompt
from arena.studies.grid import Grid, Matchup, matchup_of
from arena.studies.managing import lock_study
from arena.studies.models import Answer, Invitation, State, Study, Task, Winner
from arena.studies.results.tally import Tally, votes_of_people
from ratings.matchmaking import Matchmaker, pair_weights

MAX_COMMENT_CHARACTERS = 2000
# A pair that someone is looking at counts towards `votes_per_pair` for this long.
RESERVED_FOR = timedelta(minutes=15)
# Agreement between voters shows only where two of them saw the same pair.
SECOND_OPINIONS = 0.1
# A file called "new" or "old" names no model.
SHORTEST_MASKED_NAME = 5

_rng = random.SystemRandom()


@dataclass(frozen=True)
class BlindPair:
    task: Task
    prompt: Prompt
    turns: list[str]
    a: list[str]
    b: list[str]


def next_task(voter: Invitation) -> Task | None:
    """The pair that they left open, or else a new one. None if they have nothing left."""
    study = voter.study
    _require_open(study.state, voter)
    if task := voter.tasks.filter(winner="").first():
        return task
    grid = Grid.of(study)
    matchups = _by_worth(study, grid)
    with write_transaction():
        _require_open(lock_study(study), voter)
        if task := voter.tasks.filter(winner="").first():
            return task
        if not (found := _choose(voter, grid, matchups)):
            return None
        a, b = _rng.sample(found[0], 2)
        return Task.objects.create(study=study, voter=voter, row=found[1], a=a, b=b)


def blind_pair(task: Task) -> BlindPair:
    rows = Answer.objects.filter(
        candidate__study=task.study_id, candidate__place__in=(task.a, task.b), row=task.row
    ).select_related("prompt", "candidate__submission")
    answers = {each.candidate.place: each for each in rows}
    a, b = answers[task.a], answers[task.b]
    return BlindPair(task, a.prompt, a.prompt.turns[: len(a.texts)], _masked(a), _masked(b))


@write_transaction()
def cast_vote(
    study: Study,
    task_id: int,
    winner: str,
    *,
    comment: str = "",
    reasons: Sequence[str] = (),
    voter: Invitation | None = None,
) -> Task:
    """Sending a vote again changes nothing. With `voter`, the task must be theirs."""
    state = lock_study(study)
    if not (task := (voter or study).tasks.filter(pk=task_id).select_related("voter").first()):
        raise NotFound("There is no such task.")
    _require_open(state, task.voter)
    if not set(reasons) <= set(study.reasons):
        raise InvalidInput({"reasons": "Choose among this study's reasons."})
    if task.winner and (task.winner != winner or comment not in ("", task.comment)):
        raise Conflict("This pair already has another vote, which stands.")
    if not task.winner:
        task.winner, task.comment, task.voted_at = winner, comment, timezone.now()
        task.reasons = [reason for reason in study.reasons if reason in reasons]
        task.save()
    return task


def pairs_left(voter: Invitation) -> int:
    """With the one that they have open."""
    grid, (_, closed, _) = Grid.of(voter.study), _handed_out(voter)
    left = grid.count_to_ask() - sum(map(len, closed.values()))
    return left + voter.tasks.filter(winner="").count()


def _require_open(state: str, voter: Invitation) -> None:
    if voter.withdrawn_at:
        raise Forbidden("This voter's invitation was withdrawn.")
    if state == State.PREPARING:
        raise Conflict("The models are still writing their replies. Try again shortly.")
    if state == State.CLOSED:
        raise Conflict("This study is closed.")


def _by_worth(study: Study, grid: Grid) -> list[Matchup]:
    """In a random order that favours the matchups where a vote teaches most."""
    tally = Tally(study, grid, votes_of_people(study))
    chances = Matchmaker(
        pair_weights(tally.table, tally.names), tally.names, max_share=1
    ).probabilities
    return sorted(grid.matchups(), key=lambda matchup: _rng.expovariate(chances.item(matchup)))


def _handed_out(
    voter: Invitation,
) -> tuple[dict[Matchup, Counter[int]], dict[Matchup, set[int]], Counter[int]]:
    """Each matchup's votes by row, its rows that this voter cannot get, and their tasks by row."""
    votes: dict[Matchup, Counter[int]] = defaultdict(Counter)
    closed: dict[Matchup, set[int]] = defaultdict(set)
    own: Counter[int] = Counter()
    lapsed, enough = timezone.now() - RESERVED_FOR, voter.study.votes_per_pair or math.inf
    tasks = voter.study.tasks.values_list("voter", "row", "a", "b", "winner", "created_at")
    for holder, row, a, b, winner, created_at in tasks:
        matchup = matchup_of(a, b)
        votes[matchup][row] += winner != Winner.SKIP if winner else created_at > lapsed
        own[row] += holder == voter.pk
        if holder == voter.pk or votes[matchup][row] >= enough:
            closed[matchup].add(row)
    return votes, closed, own


def _choose(
    voter: Invitation, grid: Grid, matchups: Sequence[Matchup]
) -> tuple[Matchup, int] | None:
    """The first matchup with a pair left, on the prompt that has been seen least."""
    votes, closed, own = _handed_out(voter)
    overall: Counter[int] = Counter()
    for counts in votes.values():
        overall.update(counts)
    wanted = int(_rng.random() < SECOND_OPINIONS)
    for matchup in matchups:
        is_free = grid.to_ask(*matchup)
        is_free[list(closed[matchup])] = False
        if rows := np.flatnonzero(is_free).tolist():
            cast = votes[matchup]
            ranks = [(cast[row] != wanted, cast[row], own[row], overall[row]) for row in rows]
            best = min(ranks)
            return matchup, _rng.choice(
                [r for r, rank in zip(rows, ranks, strict=True) if rank == best]
            )
    return None


def _masked(answer: Answer) -> list[str]:
    candidate = answer.candidate
    if candidate.submission:
        identities = identities_of(candidate.submission)
    else:
        # With no name of its own, a model is taken for any of the well-known ones.
        names = (candidate.name,) if len(candidate.name) >= SHORTEST_MASKED_NAME else ()
        identities = (Identity(identifiers=(), names=names),)
    mask = NameMask(identities, answer.prompt.chat(answer.texts))
    return [mask.feed(text) + mask.flush() for text in answer.texts]
