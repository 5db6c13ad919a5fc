"""Plays a policy against models of known strength, or against recorded votes."""

from ratings.simulation.arena import Checkpoint, Outcome, Retirement, simulate
from ratings.simulation.attacks import Attack, AttackOutcome, Tactic, play_attack
from ratings.simulation.replay import Replay, replay
from ratings.simulation.scenario import Scenario
from ratings.simulation.weak_models import FailureOutcome, play_failures

__all__ = [
    "Attack",
    "AttackOutcome",
    "Checkpoint",
    "FailureOutcome",
    "Outcome",
    "Replay",
    "Retirement",
    "Scenario",
    "Tactic",
    "play_attack",
    "play_failures",
    "replay",
    "simulate",
]
