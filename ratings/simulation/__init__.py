"""Plays a policy against models of known strength, or against recorded votes."""

from ratings.simulation.arena import Checkpoint, Outcome, Retirement, simulate
from ratings.simulation.replay import Replay, replay
from ratings.simulation.scenario import Scenario

__all__ = ["Checkpoint", "Outcome", "Replay", "Retirement", "Scenario", "replay", "simulate"]
