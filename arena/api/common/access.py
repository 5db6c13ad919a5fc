"""Who is calling, and what they may do."""

from typing import Any

from django.conf import settings
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from arena.accounts.access import is_operator
from arena.accounts.models import User
from arena.accounts.tokens import user_of_token


class BearerAuthentication(TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[User, None]:
        user = user_of_token(key)
        if user is None:
            raise AuthenticationFailed("This token is unknown or revoked.")
        return user, None


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = BearerAuthentication
    name = "bearerAuth"
    priority = 1

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class IsAnyone(BasePermission):
    """Everybody, unless the whole arena is behind sign-in."""

    def has_permission(self, request: Request, view: Any) -> bool:
        return request.user.is_authenticated or not settings.RINGSIDE_REQUIRE_SIGN_IN


class IsDeveloper(BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        return request.user.is_authenticated


class IsOperator(BasePermission):
    message = "Only operators can do this."

    def has_permission(self, request: Request, view: Any) -> bool:
        return is_operator(request.user)


def caller(request: Request) -> User:
    """The account behind a request that `IsDeveloper` or `IsOperator` has let in."""
    assert isinstance(request.user, User)
    return request.user
