"""Who is voting: a browser, an account, or a user of a product that embeds the arena.

A cookie costs nothing, so trust belongs to a vote's source. That is its network if a guest cast it,
and otherwise the voter.
"""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from django.conf import settings
from django.core import signing
from django.db import IntegrityError
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponseBase

from arena.accounts.addresses import address_key, network_key
from arena.accounts.models import User
from arena.battles.models import Conversation, Voter
from arena.core.database import write_transaction
from arena.core.encryption import fingerprint
from arena.core.rate_limits import enforce_rate_limit
from arena.submissions.models import Submission

COOKIE_NAME = "ringside_voter"
COOKIE_SECONDS = 400 * 24 * 3600  # The longest that browsers keep one.
# The voters whom an operator vouches for. A deleted account is no longer one of them.
TRUSTED = Q(kind=Voter.Kind.PRODUCT) | Q(
    kind=Voter.Kind.ACCOUNT, user__in=User.objects.filter(User.VOUCHED)
)
_SALT = "arena.battles.voters"


@dataclass(frozen=True)
class Visitor:
    """Someone at the battle page, who gets a row only with their first message.

    `browser`, `address` and `network` are keyed hashes. `browser` is empty without a valid cookie,
    and `network` on a network that the operator trusts.
    """

    browser: str
    user: User | None = None
    address: str = ""
    network: str = ""

    @classmethod
    def of(cls, cookies: Mapping[str, str], user: object, address: str = "") -> Self:
        token = _token(cookies)
        return cls(
            browser=fingerprint("voter", token) if token else "",
            user=user if isinstance(user, User) else None,
            address=address_key(address),
            network=network_key(address),
        )

    def conversations(self) -> QuerySet[Conversation]:
        mine = Q(voter__kind=Voter.Kind.BROWSER, voter__scope=0, voter__name=self.browser)
        return Conversation.objects.filter(mine | Q(voter__user=self.user) if self.user else mine)

    def speaks_for(self, voter: Voter) -> bool:
        """The rule of `conversations`, for a voter already loaded: it spares each vote a query."""
        is_this_browser = (voter.kind, voter.name) == (Voter.Kind.BROWSER, self.browser)
        return is_this_browser or (self.user is not None and voter.user_id == self.user.pk)

    def limit_address(self, action: str) -> None:
        enforce_rate_limit(
            f"{action} from your network", self.address, settings.RINGSIDE_ADDRESS_RATE
        )

    def source(self) -> Voter | None:
        """A guest's network. None if the voter is their own source."""
        if not self.network or (self.user is not None and self.user.is_vouched_for):
            return None
        return _get_or_create(Voter.Kind.NETWORK, self.network)

    def voter(self) -> Voter:
        """An account with no voter yet takes over that of the browser it is signed in on."""
        if self.user is None:
            return _get_or_create(Voter.Kind.BROWSER, self.browser)
        of_account, name = Voter.objects.filter(user=self.user), str(self.user.pk)
        of_browser = Voter.objects.filter(kind=Voter.Kind.BROWSER, scope=0, name=self.browser)
        if not of_account.exists() and of_browser.exists():
            with write_transaction():
                of_browser.update(kind=Voter.Kind.ACCOUNT, name=name, user=self.user)
        return of_account.first() or _get_or_create(Voter.Kind.ACCOUNT, name, user=self.user)


@dataclass(frozen=True)
class Product:
    """An operator's chat product, which calls for its own users and knows them by `user_id`."""

    operator: User
    user_id: str = ""

    def speaks_for(self, voter: Voter) -> bool:
        return (voter.kind, voter.scope) == (Voter.Kind.PRODUCT, self.operator.pk)

    def limit_address(self, action: str) -> None:
        """All its users share its address, so only their own limits apply."""

    def source(self) -> None:
        """The operator vouches for each user."""

    def voter(self) -> Voter:
        return vouched_voter(self.user_id, operator=self.operator)


@dataclass(frozen=True)
class KeyedProduct:
    """A product that calls with a gateway key. Its text goes only to `models`."""

    product_id: int
    user_id: str = ""
    models: QuerySet[Submission] = field(default_factory=Submission.objects.none)

    @property
    def scope(self) -> int:
        """Negative, which keeps it apart from the ids of operators."""
        return -self.product_id

    def speaks_for(self, voter: Voter) -> bool:
        return (voter.kind, voter.scope) == (Voter.Kind.PRODUCT, self.scope)

    def limit_address(self, action: str) -> None:
        """Its key has a rate of its own."""

    def source(self) -> None:
        """The operator who made its key vouches for each user."""

    def voter(self) -> Voter:
        return _get_or_create(Voter.Kind.PRODUCT, self.user_id, scope=self.scope)


Caller = Visitor | Product | KeyedProduct


def vouched_voter(name: str, *, operator: User) -> Voter:
    """Someone whom that operator knows by this name: a trusted source of their own."""
    return _get_or_create(Voter.Kind.PRODUCT, name, scope=operator.pk)


def remember_browser(request: HttpRequest, response: HttpResponseBase) -> None:
    token = _token(request.COOKIES) or secrets.token_urlsafe(24)
    response.set_cookie(
        COOKIE_NAME,
        signing.Signer(salt=_SALT).sign(token),
        max_age=COOKIE_SECONDS,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )


def _token(cookies: Mapping[str, str]) -> str:
    try:
        return signing.Signer(salt=_SALT).unsign(cookies.get(COOKIE_NAME, ""))
    except signing.BadSignature:
        return ""


def _get_or_create(kind: str, name: str, *, scope: int = 0, user: User | None = None) -> Voter:
    named = Voter.objects.filter(kind=kind, scope=scope, name=name)
    if voter := named.first():
        return voter
    try:
        with write_transaction():
            return Voter.objects.create(kind=kind, scope=scope, name=name, user=user)
    except IntegrityError:  # Another tab was first.
        return named.get()
