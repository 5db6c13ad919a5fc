"""Who may open a page."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponseBase

from arena.accounts.models import User
from arena.core.errors import Forbidden

View = Callable[..., HttpResponseBase]


class SignedInRequest(HttpRequest):
    user: User


def is_operator(user: object) -> bool:
    return isinstance(user, User) and user.is_operator


def require_operator(actor: User | None) -> None:
    """An actor of None is someone at the arena's command line."""
    if actor is not None and not actor.is_operator:
        raise Forbidden("Only operators can do this.")


def operator_required(view: View) -> View:
    @login_required
    @wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not is_operator(request.user):
            raise Forbidden("Only operators can open this page.")
        return view(request, *args, **kwargs)

    return guarded
