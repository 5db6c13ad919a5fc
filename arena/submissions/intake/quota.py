from arena.accounts.models import User
from arena.core.errors import Conflict
from arena.core.policy import current_policy
from arena.submissions.lookup import is_trusted
from arena.submissions.models import ACTIVE, Submission


def check_quota(actor: User | None) -> None:
    """Refuses a developer one more active submission than allowed. Needs the roster lock."""
    if is_trusted(actor):
        return
    limit = current_policy().max_active_per_developer
    if Submission.objects.filter(owner=actor, status__in=ACTIVE).count() >= limit:
        raise Conflict(
            f"You may have {limit} pending or running submissions (max_active_per_developer);"
            " deactivate one first."
        )
