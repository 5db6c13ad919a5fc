"""Finding submissions, and who may manage them."""

from django.db.models import Q, QuerySet

from arena.accounts.access import is_operator
from arena.accounts.models import User
from arena.core.errors import Forbidden, NotFound
from arena.submissions.models import Status, Submission


def submitted() -> QuerySet[Submission]:
    """All but the imported models."""
    return Submission.objects.exclude(status=Status.EXTERNAL)


def find_submission(submission_id: str, among: QuerySet[Submission] | None = None) -> Submission:
    rows = submitted() if among is None else among
    found = submission_id.isprintable() and rows.filter(submission_id=submission_id).first()
    if not found:
        raise NotFound("There is no such submission.")
    return found


def submissions_named(text: str) -> list[Submission]:
    """The one with this id, or else all with this display name or label. Newest first."""
    if not (text and text.isprintable()):
        return []
    if exact := list(Submission.objects.filter(submission_id=text)):
        return exact
    names = Q(model_name__iexact=text) | Q(model_name__iexact=text.rpartition(" (")[0] or text)
    rows = Submission.objects.filter(names | Q(submission_id__iexact=text)).order_by("-pk")
    wanted = text.lower()
    return [
        row
        for row in rows
        if wanted in map(str.lower, (row.submission_id, row.display_name, row.label))
    ]


def may_manage(user: object, submission: Submission) -> bool:
    return is_operator(user) or (isinstance(user, User) and user.pk == submission.owner_id)


def is_trusted(actor: User | None) -> bool:
    """An operator, or the arena itself."""
    return actor is None or actor.is_operator


def require_manager(actor: User | None, submission: Submission) -> None:
    if actor is not None and not may_manage(actor, submission):
        raise Forbidden("Only its owner or an operator can do this.")
