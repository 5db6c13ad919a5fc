"""Retirements and changes of champion, held while the votes behind them are in doubt."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ratings.arrays import Flags, Floats
from ratings.battles import Battles
from ratings.champion import Choice, choose_champion
from ratings.fitting.bradley_terry import ELO_PER_LOGIT
from ratings.integrity.shifts import SHIFT_Z, Dismissal, Record, Shift
from ratings.integrity.sources import Trust, cap_networks
from ratings.rating import rate
from ratings.retirement import Action, Contender, Policy, Verdict, judge
from ratings.table import Table

# A shift this sure and this large is disputed before any decision hangs on it.
GLARING_Z, GLARING_ELO = 5.0, 50.0
# A retirement looks at several rivals, any of which might seem to rise by chance.
RIVAL_Z = 4.0
HELD = "Its retirement is on hold, as it rests on disputed votes."


class Review:
    """The decisions on one set of votes, given in the order they were cast and without weights.

    The guests' votes on a model since its shift are suspect. A decision is held unless it stands
    without them, or trusted sources confirm the shift. `disputes` gathers the shifts that an
    operator should settle, as decisions are asked for.
    """

    def __init__(
        self,
        battles: Battles,
        trust: Trust,
        policy: Policy,
        dismissed: Mapping[str, Dismissal] | None = None,
    ) -> None:
        self._votes = _Votes(battles, trust, policy, dismissed or {})
        self.policy = policy
        self.disputes: dict[str, Shift] = {}

    @property
    def table(self) -> Table:
        """The ratings, with networks capped and the suspect votes still in."""
        return self._votes.table

    def retirements(self, contenders: Sequence[Contender]) -> list[Verdict]:
        """As `ratings.retirement.judge`, but a model whose retirement is held is at risk."""
        verdicts = judge(self.table, contenders, self.policy)
        due = {verdict.model for verdict in verdicts if verdict.action is Action.RETIRE}
        running = [each.model for each in contenders if each.model in self.table]
        ratings = {model: self.table.ratings[self.table.places[model]] for model in running}
        lowest = min((ratings[model] for model in due), default=np.inf)
        above = [model for model in running if ratings[model] > lowest]
        shifts, clean = self._without_suspects(running, falling=due, rising=above, rising_z=RIVAL_Z)
        held = set()
        if due and shifts:
            again = judge(clean, contenders, self.policy)
            held = due - {verdict.model for verdict in again if verdict.action is Action.RETIRE}
        self._dispute(shifts, is_holding=bool(held))
        return on_hold(verdicts, held)

    def champion(
        self, contenders: Sequence[Contender], current: str | None, *, tags: int = 1
    ) -> Choice:
        """As `ratings.champion.choose_champion`.

        A held change keeps the champion. An empty seat is filled without the suspect votes.
        """
        choice = choose_champion(self.table, contenders, current, self.policy, tags=tags)
        if choice.model in (current, None):
            return choice
        running = [each.model for each in contenders if each.model in self.table]
        above = [current] if any(each.model == current for each in contenders) else running
        shifts, clean = self._without_suspects(running, falling=above, rising=[choice.model])
        again = choose_champion(clean, contenders, current, self.policy, tags=tags)
        held = again.model != choice.model
        self._dispute(shifts, is_holding=held)
        return replace(again, held=choice.model) if held else choice

    def _without_suspects(
        self,
        running: list[str],
        *,
        falling: Collection[object],
        rising: Collection[object],
        rising_z: float = SHIFT_Z,
    ) -> tuple[list[Shift], Table]:
        """One shift at a time, as a model's fall also looks like a rise of each opponent."""
        votes, found, left = self._votes, [], list(running)
        while shifts := [
            shift
            for shift in votes.unexplained_shifts(left)
            if _is_glaring(shift)
            or (shift.z < 0 and shift.model in falling)
            or (shift.z > rising_z and shift.model in rising)
        ]:
            found.append(max(shifts, key=lambda shift: abs(shift.z)))
            left.remove(found[-1].model)
            votes = votes.without_suspects(found[-1])
        return found, votes.table

    def _dispute(self, shifts: list[Shift], *, is_holding: bool) -> None:
        for shift in shifts:
            if is_holding or _is_glaring(shift):
                self.disputes.setdefault(shift.model, shift)


def on_hold(verdicts: Sequence[Verdict], models: Collection[str]) -> list[Verdict]:
    """Those of `models` that were due to retire are only at risk."""
    return [
        replace(each, action=Action.AT_RISK, reason=HELD)
        if each.model in models and each.action is Action.RETIRE
        else each
        for each in verdicts
    ]


def _is_glaring(shift: Shift) -> bool:
    return abs(shift.z) > GLARING_Z and abs(shift.elo) > GLARING_ELO


@dataclass(frozen=True, eq=False)
class _Votes:
    battles: Battles
    trust: Trust
    policy: Policy
    dismissed: Mapping[str, Dismissal]

    @cached_property
    def by_guests(self) -> Flags:
        return self.trust.by_guests(self.battles)

    @cached_property
    def weighted(self) -> Battles:
        return cap_networks(self.battles, self.trust.networks)

    @cached_property
    def table(self) -> Table:
        return rate(self.weighted, min_battles=self.policy.min_battles)

    @cached_property
    def strengths(self) -> Floats:
        ratings = dict(zip(self.table.models, self.table.ratings.tolist(), strict=True))
        return np.array([ratings.get(model, 0) for model in self.battles.models]) / ELO_PER_LOGIT

    def unexplained_shifts(self, models: list[str]) -> list[Shift]:
        """Those that nobody has dismissed or confirmed, in the model itself or in an opponent."""
        if not self.trust.guests.any():
            return []
        changed = {model: dismissal.start for model, dismissal in self.dismissed.items()}
        while True:
            found = {model: self._shifts(model, changed) for model in models}
            models = [model for model, (_, shifts) in found.items() if shifts]
            confirmed = [
                shift
                for record, shifts in found.values()
                for shift in shifts
                if record.is_confirmed(shift, self.by_guests)
            ]
            unconfirmed = [s for _, shifts in found.values() for s in shifts if s not in confirmed]
            news = [shift for shift in confirmed if shift.model not in changed]
            if not news or not unconfirmed:
                return unconfirmed
            sharpest = max(news, key=lambda shift: abs(shift.z))
            changed[sharpest.model] = sharpest.row

    def _shifts(self, model: str, changed: Mapping[str, int]) -> tuple[Record, list[Shift]]:
        start, end = self.dismissed.get(model, (0, 0))
        record = Record.of(self.weighted, self.strengths, model, start=start)
        for opponent in changed.keys() & self.battles.models:
            record = record.allowing_for(self.battles.models.index(opponent), changed[opponent])
        return record, record.shifts(self.by_guests, first_row=end)

    def without_suspects(self, shift: Shift) -> "_Votes":
        """Their counts become zero, so that every row keeps its number."""
        battles, place = self.battles, self.battles.models.index(shift.model)
        suspect = self.by_guests & ((battles.a == place) | (battles.b == place))
        suspect[: shift.row] = False
        count = np.where(suspect, 0, 1 if battles.count is None else battles.count)
        return replace(self, battles=replace(battles, count=count))
