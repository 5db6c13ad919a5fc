"""Invitations, and the sign-ups that they allow."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.db import IntegrityError
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from arena.accounts.access import require_operator
from arena.accounts.models import Invitation, User
from arena.accounts.tokens import digest_of
from arena.core.audit import record_action
from arena.core.database import write_transaction
from arena.core.errors import Conflict, Forbidden, NotFound

LIFETIME = timedelta(days=7)


def open_invitations() -> QuerySet[Invitation]:
    rows = Invitation.objects.filter(expires_at__gt=timezone.now())
    return rows.select_related("created_by").order_by("-id")


@write_transaction()
def invite(*, note: str, actor: User) -> tuple[Invitation, str]:
    """The invitation and the path of its link, which cannot be read again."""
    require_operator(actor)
    if settings.RINGSIDE_SIGNUP == "closed":
        raise Conflict("Sign-up is closed. Set RINGSIDE_SIGNUP to invitation to invite people.")
    code = secrets.token_urlsafe(24)
    invitation = Invitation.objects.create(
        digest=digest_of(code), note=note, created_by=actor, expires_at=timezone.now() + LIFETIME
    )
    record_action(actor, "invite", target=invitation, detail=note)
    return invitation, reverse("invitation", args=[code])


@write_transaction()
def withdraw_invitation(invitation_id: int, *, actor: User) -> None:
    require_operator(actor)
    deleted, _ = open_invitations().filter(pk=invitation_id).delete()
    if not deleted:
        raise NotFound("There is no such invitation. It may have been used.")
    record_action(actor, "withdraw invitation", target=Invitation(pk=invitation_id))


def may_sign_up(invitation_digest: str, *, through_provider: bool) -> bool:
    is_invited = open_invitations().filter(digest=invitation_digest).exists()
    return _admits(is_invited=is_invited, through_provider=through_provider)


@write_transaction()
def sign_up(user: User, invitation_digest: str, *, through_provider: bool) -> None:
    """Saves the new account. Of two people who hold one invitation, only the first gets in."""
    invitations = open_invitations().filter(digest=invitation_digest)
    invitation = invitations.select_for_update(of=["self"]).first()
    if not _admits(is_invited=invitation is not None, through_provider=through_provider):
        raise Forbidden("This invitation has been used or has expired. Ask for a new one.")
    user.from_open_sign_up = invitation is None and not through_provider
    try:
        user.save()
    except IntegrityError:
        raise Conflict("That name was taken just now. Go back and choose another.") from None
    record_action(user, "sign up", target=user, detail=f"With {invitation}." if invitation else "")
    if invitation:
        invitation.delete()


def _admits(*, is_invited: bool, through_provider: bool) -> bool:
    return {
        "open": True,
        "oidc": is_invited or through_provider,
        "invitation": is_invited,
        "closed": False,
    }[settings.RINGSIDE_SIGNUP]
