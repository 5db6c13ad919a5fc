"""What an operator can do to a vote, voter, report or dispute, by the names that routes use."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from django.utils import timezone

from arena.accounts.access import require_operator
from arena.accounts.models import User
from arena.battles.models import Report
from arena.battles.moderation import disputes
from arena.battles.privacy.erasure import erase_voter_conversations
from arena.battles.voting import exclusions
from arena.core.audit import record_action
from arena.core.database import write_transaction

MAX_REASON_LENGTH = 1000


@write_transaction()
def resolve_report(report: Report, *, actor: User | None, reason: str = "") -> None:
    require_operator(actor)
    if Report.objects.filter(pk=report.pk, resolved_at=None).update(resolved_at=timezone.now()):
        record_action(actor, "resolve report", target=report, detail=reason)


@dataclass(frozen=True)
class Action:
    perform: Callable[..., object]
    summary: str
    outcome: str


Actions = Mapping[str, Action]

VOTE_ACTIONS = {
    "void": Action(exclusions.void_vote, "Take a vote out of the ratings.", "The vote is void."),
    "restore": Action(
        exclusions.restore_vote,
        "Undo a void. Any other reason to exclude the vote still holds.",
        "The vote is no longer void.",
    ),
}
VOTER_ACTIONS = {
    "ban": Action(
        exclusions.ban_voter,
        "Exclude a voter's past and future votes.",
        "The voter is banned. None of their votes counts.",
    ),
    "unban": Action(exclusions.unban_voter, "Undo a ban.", "The ban is lifted."),
    "flag": Action(
        exclusions.flag_voter,
        "Set a voter's votes aside for review. It also undoes `clear`.",
        "The voter is flagged.",
    ),
    "clear": Action(
        exclusions.clear_voter,
        "Lift a flag, and keep the detector from flagging this voter again.",
        "The voter is cleared, and will not be flagged again.",
    ),
    "erase": Action(
        erase_voter_conversations,
        "Delete the text of all a voter's conversations. Their votes stay.",
        "The text of the voter's conversations is deleted.",
    ),
}
REPORT_ACTIONS = {
    "resolve": Action(resolve_report, "Mark a report as dealt with.", "The report is resolved.")
}
DISPUTE_ACTIONS = {
    "set-aside": Action(
        disputes.set_aside_votes,
        "Exclude the guests' votes on the model, from the shift until now.",
        "The suspect votes no longer count.",
    ),
    "dismiss": Action(
        disputes.dismiss_dispute,
        "Accept the votes, and let the held decisions go ahead.",
        "The doubt is dismissed.",
    ),
    "reopen": Action(
        disputes.reopen_dispute, "Undo `set-aside` or `dismiss`.", "The dispute is open again."
    ),
}
