"""A whole arena, run through the functions that the site uses."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from ratings.battles import Battles
from ratings.integrity import Review, Trust, cap_networks, find_riggers
from ratings.matchmaking import Matchmaker, PairWeights, pair_weights
from ratings.rating import MEAN_RATING, rate
from ratings.retirement import Action, Policy, Verdict
from ratings.simulation.crowd import Crowd
from ratings.simulation.replay import contenders
from ratings.simulation.scenario import Scenario
from ratings.table import Table

# The detector costs several fits, and a flag reaches back over all of a voter's votes.
VOTES_BETWEEN_DETECTIONS = 500


@dataclass(frozen=True)
class Retirement:
    """`wrong` if the model was truly among the best `keep_best` in the arena at that vote."""

    model: str
    true_rating: float
    vote: int
    battles: int
    wrong: bool
    reason: str


@dataclass(frozen=True)
class Checkpoint:
    """`rank_error` is the mean number of places between a rated model's rank and its true one."""

    vote: int
    active_models: int
    rank_error: float
    wrong_retirements: int


@dataclass(frozen=True)
class Outcome:
    """`rigged_elo` is how far the riggers' counted votes lift their favourite.

    `votes_on_losers` had a model that was not truly among the best `keep_best` by then.
    """

    retirements: tuple[Retirement, ...]
    history: tuple[Checkpoint, ...]
    riggers_flagged: int
    others_flagged: int
    rigged_elo: float
    votes_on_losers: int


def simulate(scenario: Scenario, policy: Policy, *, seed: int = 0) -> Outcome:
    return _Arena(scenario, policy, np.random.default_rng(seed)).play()


class _Arena:
    def __init__(self, scenario: Scenario, policy: Policy, rng: np.random.Generator) -> None:
        self.scenario, self.policy = scenario, policy
        ratings = rng.normal(MEAN_RATING, scenario.spread, scenario.models + scenario.arrivals)
        self.truth = {f"model-{n}": rating for n, rating in enumerate(ratings.tolist(), 1)}
        self.places = {model: place for place, model in enumerate(self.truth)}
        self.crowd = Crowd(scenario, self.truth, rng)
        self.a, self.b, self.voter = np.zeros((3, scenario.votes), dtype=np.intp)
        self.score = np.zeros(scenario.votes)
        self.cast = self.last_detection = 0
        self.weights = PairWeights.empty()
        guests = np.full(scenario.voters + scenario.riggers, scenario.guests)
        self.trust = Trust(guests, guests)
        self.flagged: set[Hashable] = set()
        self.retirements: list[Retirement] = []
        self.history: list[Checkpoint] = []

    def play(self) -> Outcome:
        scenario, matchmaker = self.scenario, self._matchmaker()
        for row in range(scenario.votes):
            self.voter[row], pair, self.score[row] = self.crowd.vote(matchmaker)
            self.a[row], self.b[row] = self.places[pair.a], self.places[pair.b]
            self.cast += 1
            due = self.cast % scenario.check_every == 0 or self.cast == scenario.votes
            if due:
                self._check()
            if due or scenario.models_by(self.cast) > scenario.models_by(row):
                matchmaker = self._matchmaker()
        riggers = range(scenario.voters, scenario.voters + scenario.riggers)
        caught = len(self.flagged.intersection(riggers))
        return Outcome(
            retirements=tuple(self.retirements),
            history=tuple(self.history),
            riggers_flagged=caught,
            others_flagged=len(self.flagged) - caught,
            rigged_elo=self._rigged_elo(riggers),
            votes_on_losers=self._votes_on_losers(),
        )

    def _active(self) -> list[str]:
        retired = {retirement.model for retirement in self.retirements}
        arrived = list(self.truth)[: self.scenario.models_by(self.cast)]
        return [model for model in arrived if model not in retired]

    def _matchmaker(self) -> Matchmaker:
        return Matchmaker(self.weights, self._active(), max_share=self.scenario.max_share)

    def _counted(self) -> Battles:
        a, b, voter = (each[: self.cast] for each in (self.a, self.b, self.voter))
        score = self.score[: self.cast]
        voters = range(self.scenario.voters + self.scenario.riggers)
        battles = Battles(tuple(self.truth), a, b, score, voter=voter, voters=voters)
        return battles.without_voters(self.flagged) if self.flagged else battles

    def _check(self) -> None:
        overdue = self.cast - self.last_detection >= VOTES_BETWEEN_DETECTIONS
        if self.scenario.detect_rigging and (overdue or self.cast == self.scenario.votes):
            flags = find_riggers(self._counted(), trust=self.trust)
            self.flagged.update(flag.voter for flag in flags)
            self.last_detection = self.cast
        battles, active = self._counted(), self._active()
        review = Review(battles, self.trust, self.policy)
        table = review.table
        if self.policy.auto_retire:
            for verdict in review.retirements(contenders(battles, active)):
                if verdict.action is Action.RETIRE:
                    self._retire(verdict, active)
        active = self._active()
        self.weights = pair_weights(table, active)
        wrong = sum(retirement.wrong for retirement in self.retirements)
        self.history.append(Checkpoint(self.cast, len(active), self._rank_error(table), wrong))

    def _retire(self, verdict: Verdict, active: list[str]) -> None:
        rating = self.truth[verdict.model]
        wrong = sum(self.truth[model] > rating for model in active) < self.policy.keep_best
        self.retirements.append(
            Retirement(verdict.model, rating, self.cast, verdict.battles, wrong, verdict.reason)
        )

    def _votes_on_losers(self) -> int:
        truth = np.array(list(self.truth.values()))
        arrived = np.array([self.scenario.models_by(row) for row in range(self.cast)])
        bars = np.zeros(len(truth) + 1)
        for count in np.unique(arrived):
            bars[count] = np.sort(truth[:count])[-self.policy.keep_best :][0]
        return int((np.minimum(truth[self.a], truth[self.b]) < bars[arrived]).sum())

    def _rank_error(self, table: Table) -> float:
        true_ranks = np.argsort(np.argsort([-self.truth[row.model] for row in table.rows]))
        return float(np.abs(true_ranks - np.arange(len(true_ranks))).mean())

    def _rigged_elo(self, riggers: range) -> float:
        counted, favourite = self._counted(), self.crowd.favourite
        rigged, clean = (
            rate(cap_networks(votes, self.trust.networks))
            for votes in (counted, counted.without_voters(riggers))
        )
        if favourite not in clean:
            return 0.0
        return rigged[favourite].elo_rating - clean[favourite].elo_rating
