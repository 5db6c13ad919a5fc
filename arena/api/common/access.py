"""Who is calling, and what they may do."""

from typing import Any

from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from arena.accounts.access import is_operator
from arena.accounts.models import User
from arena.accounts.tokens import user_of_token
from arena.gateway.keys import KEY_PREFIX, key_of_secret
from arena.gateway.models import Key


class BearerAuthentication(TokenAuthentication):
    keyword = "Bearer"

    def authenticate(self, request: Request) -> tuple[Any, Any] | None:
        """A product's key is nobody's account, and only a view with `takes_keys` accepts it."""
        found = super().authenticate(request)
        view = (request.parser_context or {}).get("view")
        if found and isinstance(found[1], Key) and not getattr(view, "takes_keys", False):
            raise PermissionDenied("A product's key reaches only the gateway and battles.")
        return found

    def authenticate_credentials(self, key: str) -> tuple[User | AnonymousUser, Key | None]:
        if key.startswith(KEY_PREFIX) and (products_key := key_of_secret(key)):
            return AnonymousUser(), products_key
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


class HasKey(BasePermission):
    message = "This route takes a product's key."

    def has_permission(self, request: Request, view: Any) -> bool:
        return isinstance(request.auth, Key)


class IsProduct(IsOperator):
    """It calls with its key, or with an operator's token."""

    def has_permission(self, request: Request, view: Any) -> bool:
        return isinstance(request.auth, Key) or super().has_permission(request, view)


def key_of(request: Request) -> Key:
    """The key of a request that `HasKey` has let in."""
    assert isinstance(request.auth, Key)
    return request.auth


def caller(request: Request) -> User:
    """The account behind a request that `IsDeveloper` or `IsOperator` has let in."""
    assert isinstance(request.user, User)
    return request.user
