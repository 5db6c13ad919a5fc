"""Two models side by side: what happened when they met, and what their ratings predict."""

from collections.abc import Sequence
from dataclasses import dataclass

from scipy.special import expit

from arena.leaderboard.models import Standing
from arena.leaderboard.records import Record, unpack_records
from arena.leaderboard.standings import standings_in
from ratings.fitting.bradley_terry import ELO_PER_LOGIT

SHADES = 3
WIN_RATIO_PER_SHADE = 0.1


@dataclass(frozen=True)
class Matchup:
    """From the first model's side. `record` is None if the two never met."""

    model: Standing
    opponent: Standing
    record: Record | None

    @property
    def connected(self) -> bool:
        return self.model.group == self.opponent.group

    @property
    def gap(self) -> float:
        return self.model.elo_rating - self.opponent.elo_rating

    @property
    def expected(self) -> float | None:
        return float(expit(self.gap / ELO_PER_LOGIT)) if self.connected else None

    @property
    def shade(self) -> str:
        """How lopsided the record is, as a class name."""
        lead = 0 if self.record is None else self.record.win_ratio - 0.5
        depth = min(round(abs(lead) / WIN_RATIO_PER_SHADE), SHADES)
        return f"{'ahead' if lead > 0 else 'behind'}-{depth}" if depth else ""

    def leader_first(self) -> "Matchup":
        return self if self.gap >= 0 else matchup_of(self.opponent, self.model)


def matchup_of(model: Standing, opponent: Standing) -> Matchup:
    return Matchup(model, opponent, unpack_records(model.opponents).get(opponent.submission_id))


def matrix_of(standings: Sequence[Standing]) -> list[tuple[Standing, list[Matchup]]]:
    def row(model: Standing) -> list[Matchup]:
        records = unpack_records(model.opponents)
        return [Matchup(model, other, records.get(other.submission_id)) for other in standings]

    return [(model, row(model)) for model in standings]


def most_played(standing: Standing, limit: int) -> tuple[list[Matchup], int]:
    """Its matchups with the opponents that it met most often, and how many it met in all."""
    records = unpack_records(standing.opponents)
    keys = sorted(records, key=lambda key: -records[key].battles)[:limit]
    opponents = standings_in(standing.snapshot, keys)
    matchups = [Matchup(standing, each, records[each.submission_id]) for each in opponents]
    return matchups, len(records)
