"""Who is voting: a browser, an account, or a user of a product that embeds the arena."""

import secrets
from dataclasses import dataclass
from typing import Self

from django.conf import settings
from django.core import signing
from django.http import HttpRequest, HttpResponseBase

from arena.accounts.models import User
from arena.battles.models import Voter
from arena.core.database import write_transaction
from arena.core.encryption import fingerprint

COOKIE_NAME = "ringside_voter"
COOKIE_SECONDS = 400 * 24 * 3600  # The longest that browsers keep one.
_SALT = "arena.battles.voters"


@dataclass(frozen=True)
class Visitor:
    """Someone at the battle page, who gets a row only with their first message."""

    browser: str
    user: User | None

    @classmethod
    def of(cls, cookies: dict[str, str], user: object) -> Self:
        token = _token(cookies)
        browser = fingerprint("voter", token) if token else ""
        return cls(browser, user if isinstance(user, User) else None)

    def find(self) -> Voter | None:
        """An account with no voter yet takes over that of the browser it is signed in on."""
        of_browser = Voter.objects.filter(kind=Voter.Kind.BROWSER, scope=0, name=self.browser)
        if self.user is None:
            return of_browser.first()
        voter = Voter.objects.filter(user=self.user).first()
        if voter is None and of_browser.exists():
            with write_transaction():
                of_browser.update(kind=Voter.Kind.ACCOUNT, name=self.user.pk, user=self.user)
            return Voter.objects.filter(user=self.user).first()
        return voter

    def find_or_create(self) -> Voter:
        if voter := self.find():
            return voter
        if self.user is None:
            return _get_or_create(kind=Voter.Kind.BROWSER, scope=0, name=self.browser)
        return _get_or_create(kind=Voter.Kind.ACCOUNT, scope=0, name=self.user.pk, user=self.user)


def find_voter(request: HttpRequest) -> Voter | None:
    return Visitor.of(request.COOKIES, request.user).find()


def product_voter(name: str, *, operator: User) -> Voter:
    return _get_or_create(kind=Voter.Kind.PRODUCT, scope=operator.pk, name=name)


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


def _token(cookies: dict[str, str]) -> str:
    try:
        return signing.Signer(salt=_SALT).unsign(cookies.get(COOKIE_NAME, ""))
    except signing.BadSignature:
        return ""


def _get_or_create(**fields: object) -> Voter:
    if voter := Voter.objects.filter(**fields).first():
        return voter
    with write_transaction():
        return Voter.objects.get_or_create(defaults=None, **fields)[0]
