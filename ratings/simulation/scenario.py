import math
from dataclasses import dataclass

from ratings.errors import refuse_unless
from ratings.matchmaking import DEFAULT_MAX_SHARE, FREE_SKIPS, VOTES_PER_SKIP, skips_allowed

MAX_MODELS = 1_000
MAX_VOTES = 1_000_000


@dataclass(frozen=True)
class Scenario:
    """An arena to simulate.

    `models` start together and `arrivals` more come at even intervals, with true ratings from
    N(1000, `spread`). `careless_share` of the `voters` vote at random. `riggers` more accounts
    cast `rigged_share` of the votes, all for one middling model, and skip battles without it for
    as long as they may. A `max_share` of 0 pairs uniformly. With `guests`, each voter and rigger
    is a network, and not an account that the operator trusts.
    """

    models: int = 10
    arrivals: int = 10
    spread: float = 50.0
    votes: int = 10_000
    tie_rate: float = 0.15
    voters: int = 200
    guests: bool = False
    careless_share: float = 0.0
    riggers: int = 0
    rigged_share: float = 0.05
    limit_skips: bool = True
    free_skips: int = FREE_SKIPS
    votes_per_skip: int = VOTES_PER_SKIP
    detect_rigging: bool = True
    max_share: float = DEFAULT_MAX_SHARE
    check_every: int = 50

    def __post_init__(self) -> None:
        shares = ("tie_rate", "careless_share", "rigged_share", "max_share")
        least = {"arrivals": 0, "riggers": 0, "free_skips": 0, "models": 2}
        least |= dict.fromkeys(("votes", "voters", "votes_per_skip", "check_every"), 1)
        refuse_unless(
            {f"{name} must be from 0 to 1": 0 <= getattr(self, name) <= 1 for name in shares}
            | {
                f"{name} must be at least {n}": getattr(self, name) >= n
                for name, n in least.items()
            }
            | {
                f"{name} must be at most {MAX_VOTES:,}": getattr(self, name) <= MAX_VOTES
                for name in ("votes", "voters", "riggers")
            }
            | {
                "spread must be from 0 to 1,000": 0 <= self.spread <= 1000,
                f"models and arrivals must add up to at most {MAX_MODELS:,}": (
                    self.models + self.arrivals <= MAX_MODELS
                ),
            }
        )

    def models_by(self, vote: int) -> int:
        """How many models have arrived after that many votes."""
        return self.models + min(vote * (self.arrivals + 1) // self.votes, self.arrivals)

    def skips_earned(self, votes_cast: int) -> float:
        allowed = skips_allowed(votes_cast, self.free_skips, self.votes_per_skip)
        return allowed if self.limit_skips else math.inf
