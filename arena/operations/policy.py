"""Changing the policy, and trying a change first."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from arena.accounts.models import User
from arena.core.errors import InvalidInput
from arena.core.models import Policy
from arena.core.policy import current_policy, update_policy
from arena.evaluations.running.locking import evaluations_lock
from arena.evaluations.running.plans import current_setup
from arena.leaderboard.models import RetirementRisk
from arena.leaderboard.retirement.risk import preview_risks
from arena.submissions.models import ACTIVE

_THRESHOLD = "min_family_friendly_score"


@dataclass(frozen=True)
class Preview:
    policy: Policy
    risks: list[RetirementRisk]
    # How many of those models the safety threshold keeps out of battles.
    num_held: int


def change_policy(changes: Mapping[str, Any], *, actor: User | None) -> Policy:
    """`update_policy`, with the rules that depend on the apps above `core`."""
    with evaluations_lock():
        _require_classifier(changes)
        return update_policy(changes, actor=actor)


def preview_policy(changes: Mapping[str, Any]) -> Preview:
    """It stores nothing."""
    _require_classifier(changes)
    policy = current_policy()
    for name, value in changes.items():
        setattr(policy, name, value)
    risks = preview_risks(policy)
    scores = [risk.submission.family_friendly_score or 0 for risk in risks]
    threshold = policy.min_family_friendly_score or 0
    return Preview(policy, risks, sum(score < threshold for score in scores))


def _require_classifier(changes: Mapping[str, Any]) -> None:
    threshold = changes.get(_THRESHOLD)
    if not threshold or threshold == current_policy().min_family_friendly_score:
        return
    classifier = current_setup().safety_model
    if classifier is None:
        cause = "No safety classifier is set. Choose one under Evaluations first"
    elif classifier.status not in ACTIVE:
        cause = f"The safety classifier, {classifier}, is not running. Activate it first"
    else:
        return
    raise InvalidInput({_THRESHOLD: f"{cause}, or no model could earn a score and battle."})
