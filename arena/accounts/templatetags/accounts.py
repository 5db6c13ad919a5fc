from dataclasses import dataclass

from django import template
from django.conf import settings

from arena.accounts.adapters import INVITATION
from arena.accounts.invitations import may_sign_up

register = template.Library()


@dataclass(frozen=True)
class Door:
    """The ways in that this visitor has."""

    mode: str
    may_sign_up: bool
    provider: str
    contact: str
    is_private: bool


@register.simple_tag(takes_context=True)
def get_door(context: template.RequestContext) -> Door:
    invitation = context.request.session.get(INVITATION, "")
    return Door(
        mode=settings.RINGSIDE_SIGNUP,
        may_sign_up=may_sign_up(invitation, through_provider=False),
        provider=settings.RINGSIDE_OIDC_NAME if settings.RINGSIDE_OIDC_URL else "",
        contact=settings.RINGSIDE_CONTACT,
        is_private=settings.RINGSIDE_REQUIRE_SIGN_IN,
    )
