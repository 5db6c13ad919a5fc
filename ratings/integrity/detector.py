"""Finds voters who favour or spite one model beyond chance.

Against each voter and model we bet that the model scores more than other voters' ratings
predict, and that it scores less. The bets' mean payoff is an e-value: an honest voter's reaches
100 at most once in 100, however often it is looked at.
"""

import math
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from ratings.arrays import Flags, Floats, Integers
from ratings.battles import UNKNOWN_VOTER, Battles
from ratings.fitting.bradley_terry import fit_strengths
from ratings.fitting.parallel import blas_threads
from ratings.fitting.tally import Tally, count_outcomes, soften, without_idle_models
from ratings.integrity.shifts import Record
from ratings.integrity.sources import Trust, cap_networks

STAKES = (0.5, 0.75, 0.95)
ROUNDS = 3
# The others' ratings are uncertain too, so a voter gets this many standard errors of doubt.
DOUBT = 2.0
MAX_LOG_E_VALUE = 680.0  # Sums of larger e-values would overflow a float.


@dataclass(frozen=True)
class Flag:
    """A voter's record with the `model` they favour or spite, and the score that others predict."""

    voter: Hashable
    e_value: float
    model: str
    battles: int
    wins: int
    ties: int
    losses: int
    expected_score: float

    @property
    def reason(self) -> str:
        return (
            f"In this voter's {self.battles:,} battles with {self.model} it scored "
            f"{(self.wins + self.ties / 2) / self.battles:.0%}, where other voters' ratings "
            f"predict {self.expected_score:.0%} (e-value {self.e_value:.3g})."
        )


def find_riggers(
    battles: Battles,
    *,
    threshold: float = 100,
    cleared: Collection[Hashable] = (),
    trust: Trust | None = None,
) -> list[Flag]:
    """The voters whose e-value is above `threshold`, the most suspect first.

    Suspects are left out of the fit and everyone is judged again, so each flag rests on ratings
    that no flagged voter shaped. Fewer than half of the voters can be flagged.

    With `trust`, the rows are in the order they were cast. Networks are then capped, and nobody
    is flagged on the word of newer guests, of one guest, or of votes since a shift.
    """
    battles = without_idle_models(battles)
    if battles.voter is None or not (battles.voter != UNKNOWN_VOTER).any():
        return []
    by_voter = _VotesByVoter(battles, battles.voter, trust)
    exempt, bar = set(cleared), math.log(threshold)
    suspects: list[int] = []
    everyone = by_voter.fit(np.ones(len(battles.voters) + 1, dtype=bool))
    for _ in range(ROUNDS + 1):
        left_out = suspects
        fitted = np.ones(len(battles.voters) + 1, dtype=bool)
        fitted[left_out] = False
        judgement = by_voter.bet(by_voter.fit(fitted) if left_out else everyone)
        over = np.flatnonzero(judgement.of_voter > bar)
        ranked = over[np.argsort(-judgement.of_voter[over], kind="stable")].tolist()
        ranked = [each for each in ranked if battles.voters[each] not in exempt]
        suspects = ranked[: by_voter.minority]
        if set(suspects) == set(left_out):
            break
    flags = {voter: by_voter.flag(voter, judgement) for voter in suspects if not fitted[voter]}
    if trust is None or not trust.guests.any():
        return list(flags.values())
    return [
        flag
        for voter, flag in flags.items()
        if by_voter.retried(voter, flag.model, fitted, everyone, trust) > bar
    ]


@dataclass(frozen=True)
class _Fit:
    """The ratings from the `fitted` voters alone."""

    fitted: Flags
    battles: Battles
    tally: Tally
    strengths: Floats


@dataclass(frozen=True)
class _Judgement:
    """Log e-values of voters and of cells, and each entry's predicted margin in log-odds."""

    of_voter: Floats
    of_cell: Floats
    margins: Floats


class _VotesByVoter:
    """Each vote twice, as an entry for either model, sorted into one cell per voter and model."""

    def __init__(self, battles: Battles, voter: Integers, trust: Trust | None = None) -> None:
        self.battles, self.row_voter, self.trust = battles, voter, trust
        self.row_count = np.ones(len(battles)) if battles.count is None else battles.count
        size, known = len(battles.models), np.flatnonzero(voter != UNKNOWN_VOTER)
        model = np.r_[battles.a[known], battles.b[known]]
        keys = np.tile(voter[known].astype(np.intp), 2) * size + model
        order = np.argsort(keys)
        self.model, self.row = model[order], np.tile(known, 2)[order]
        self.opponent = np.r_[battles.b[known], battles.a[known]][order]
        self.score = np.r_[battles.score[known], 1 - battles.score[known]][order]
        self.count = self.row_count[self.row]
        self.cell, self.cell_starts = _runs(keys[order])
        self.cell_voter, self.cell_model = np.divmod(keys[order[self.cell_starts]], size)
        self.cell_owner, self.voter_starts = _runs(self.cell_voter)
        anonymous = self.row_count[voter == UNKNOWN_VOTER].sum()
        self.minority = int(len(self.voter_starts) + anonymous - 1) // 2

    def retried(self, voter: int, model: str, fitted: Flags, everyone: _Fit, trust: Trust) -> float:
        """A suspect's log e-value, by the trusted and the guests who came earlier alone."""
        rows = np.flatnonzero(self.row_voter == voter)
        guests = np.append(trust.guests, True)
        came_earlier = np.zeros_like(guests)
        came_earlier[self.row_voter[: rows[0]]] = True
        # What guests have said since the model's score shifted is itself in doubt.
        in_doubt = trust.by_guests(self.battles)
        shifts = Record.of(everyone.battles, everyone.strengths, model).shifts(in_doubt)
        in_doubt[: min((shift.row for shift in shifts), default=len(in_doubt))] = False
        # A shift makes suspects of the honest, and without them only the most sour would be heard.
        heard = np.arange(len(guests)) != voter if shifts else fitted
        fit = self.fit(heard & (came_earlier | ~guests), without=in_doubt)
        witnesses = np.unique(Record.of(fit.battles, fit.strengths, model).sources)
        if len(witnesses) < 2 and guests[witnesses].all():
            return -math.inf
        own = _VotesByVoter(self.battles.select(rows), self.row_voter[rows])
        return float(own.bet(fit).of_voter[voter])

    def fit(self, fitted: Flags, *, without: Flags | bool = False) -> _Fit:
        count = np.where(without, 0, self.row_count * fitted[self.row_voter])
        battles = replace(self.battles, count=count)
        if self.trust is not None:
            battles = cap_networks(battles, self.trust.networks)
        tally = soften(count_outcomes(battles), battles)
        with blas_threads(len(battles.models)):
            return _Fit(fitted, battles, tally, fit_strengths(tally))

    def bet(self, fit: _Fit) -> _Judgement:
        margins, errors = self._predictions(fit)
        payoffs = []
        for sign, score in ((1, self.score), (-1, 1 - self.score)):
            excess = score * (1 + np.exp(-(sign * margins + DOUBT * errors).clip(-30, 30))) - 1
            payoffs += [self._by_cell(self.count * np.log1p(stake * excess)) for stake in STAKES]
        of_cell = np.maximum.reduce(payoffs)
        mean = sum(np.exp(np.minimum(each, MAX_LOG_E_VALUE)) for each in payoffs) / len(payoffs)
        met = np.bincount(self.cell_owner)
        e_values = np.add.reduceat(mean, self.voter_starts) / met
        best = np.maximum.reduceat(of_cell, self.voter_starts)
        of_voter = np.full(len(self.battles.voters), -np.inf)
        with np.errstate(divide="ignore"):
            # Past what a float holds, the best bet alone still orders the suspects.
            logs = np.where(best > MAX_LOG_E_VALUE, best, np.log(e_values))
        of_voter[self.cell_voter[self.voter_starts]] = logs
        return _Judgement(of_voter, of_cell, margins)

    def _predictions(self, fit: _Fit) -> tuple[Floats, Floats]:
        """Each entry's margin, and its error, from the fitted voters other than its own."""
        tally, model = fit.tally, self.cell_model
        margins = fit.strengths.take(self.model) - fit.strengths.take(self.opponent)
        own = self.count * fit.fitted.take(self.cell_voter).take(self.cell)
        if fit.battles.weight is not None and own.any():
            own = own * fit.battles.weight[self.row]
        # At the fit, a model's points and its predicted points are the same.
        points = (tally.wins.sum(axis=1) + tally.ties.sum(axis=1) / 2).take(model)
        played = tally.num_battles.take(model) - self._by_cell(own) + 1
        scored = (points - self._by_cell(own * self.score) + 0.5) / played
        predicted = (points - self._by_cell(own * expit(margins)) + 0.5) / played
        # Moving the model until the others' points are as predicted stands in for a refit.
        shifts = logit(scored.clip(1e-9, 1 - 1e-9)) - logit(predicted.clip(1e-9, 1 - 1e-9))
        variances = (1 / (played * scored * (1 - scored))).take(self.cell)
        variances += (4 / (tally.num_battles + 1)).take(self.opponent)
        if tally.groups.any():
            variances[tally.groups.take(self.model) != tally.groups.take(self.opponent)] = np.inf
        return margins + shifts.take(self.cell), np.sqrt(variances)

    def _by_cell(self, values: Floats | Integers) -> Floats:
        return np.asarray(np.bincount(self.cell, values), dtype=float)

    def flag(self, voter: int, judgement: _Judgement) -> Flag:
        first, last = self.cell_voter.searchsorted([voter, voter + 1])
        cell = first + judgement.of_cell[first:last].argmax()
        entries = slice(*self.cell.searchsorted([cell, cell + 1]))
        count, score = self.count[entries], self.score[entries]
        return Flag(
            voter=self.battles.voters[voter],
            e_value=math.exp(min(judgement.of_voter[voter], MAX_LOG_E_VALUE)),
            model=self.battles.models[self.cell_model[cell]],
            battles=int(count.sum()),
            wins=int(count[score > 0.5].sum()),
            ties=int(count[score == 0.5].sum()),
            losses=int(count[score < 0.5].sum()),
            expected_score=float(np.average(expit(judgement.margins[entries]), weights=count)),
        )


def _runs(ordered: Integers) -> tuple[Integers, Integers]:
    """Each value's run of equal values, and where each run starts."""
    starts = np.r_[True, ordered[1:] != ordered[:-1]]
    return starts.cumsum() - 1, np.flatnonzero(starts)
