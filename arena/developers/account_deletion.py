"""Deleting an account."""

from arena.accounts.models import User
from arena.accounts.users import require_another_operator
from arena.battles.privacy.erasure import erase_account_conversations
from arena.core.audit import record_action
from arena.core.database import write_transaction
from arena.core.encryption import Secret
from arena.leaderboard.imports.models import VoteImport
from arena.studies.managing import delete_study
from arena.submissions.lifecycle.actions import give_up_on
from arena.submissions.lifecycle.roster import roster_lock
from arena.submissions.models import ACTIVE, StatusChange, Submission

_SECRETS = ("hf_auth_token", "url", "secret", "headers", "webhook_url", "webhook_secret")


def delete_account(user: User) -> None:
    """Its submissions stop. Their votes and pages stay, under a name that nobody can take."""
    former_name = f"(deleted account {user.pk})"
    with write_transaction():
        require_another_operator(user)  # Before anything is lost.
    erase_account_conversations(user)
    with roster_lock():
        require_another_operator(user)
        owned = Submission.objects.filter(owner=user)
        owned.update(developer_uid=former_name, **dict.fromkeys(_SECRETS, Secret()))
        for row in owned.exclude(system_prompt=""):
            row.sent.pop("system_prompt", None)
            owned.filter(pk=row.pk).update(system_prompt="", sent=row.sent)
        for row in owned.filter(generation_params__has_key="extra_body"):
            (row.sent.get("generation_params") or {}).pop("extra_body", None)
            params = row.generation_params | {"extra_body": {}}
            owned.filter(pk=row.pk).update(generation_params=params, sent=row.sent)
        # Newest first, as a submission is younger than what it needs.
        for submission in owned.filter(status__in=ACTIVE).order_by("-id"):
            give_up_on(submission, "Its developer deleted their account.")
        for study in user.studies.all():
            delete_study(study, actor=user)
        Submission.objects.filter(goal_actor=user.username).update(goal_actor=former_name)
        StatusChange.objects.filter(actor=user.username).update(actor=former_name)
        VoteImport.objects.filter(created_by=user.username).update(created_by=former_name)
        record_action(user, "delete account", target=user, detail=f"Now shown as {former_name}.")
        user.delete()
