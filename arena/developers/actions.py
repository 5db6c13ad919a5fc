"""The lifecycle's actions, in the words of the buttons that offer them."""

from typing import NamedTuple

from arena.submissions.lifecycle.actions import allowed_actions
from arena.submissions.models import Submission


class Action(NamedTuple):
    label: str
    effect: str


_ACTIONS = {
    "activate": Action("Activate", "It goes through its stages again, and keeps its rating."),
    "deactivate": Action(
        "Deactivate", "It stops running, and loses nothing. You can activate it again."
    ),
    "cancel": Action("Cancel", "Its stages stop where they are."),
    "protect": Action("Protect", "It battles, and is never retired automatically."),
    "unprotect": Action("Unprotect", "The policy may retire it again."),
    "teardown": Action(
        "Tear down",
        "It can never run again. Any files that no other submission uses are deleted. "
        "Its votes and its page stay.",
    ),
}


def offered_actions(submission: Submission, user: object) -> dict[str, Action]:
    allowed = allowed_actions(submission, user)
    return {name: action for name, action in _ACTIONS.items() if name in allowed}
