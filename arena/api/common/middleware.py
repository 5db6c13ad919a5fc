"""A short way through the middleware for requests that carry a token instead of a session.

Under ASGI, Django moves to a thread and back for each hook of each middleware, which costs more
than a vote does. The API needs only the hooks that check the host and set headers. They never
block, so they can run where the request already is.
"""

from collections.abc import Callable
from typing import Any

from asgiref.sync import async_to_sync, iscoroutinefunction, markcoroutinefunction, sync_to_async
from django.conf import settings
from django.core.handlers.exception import response_for_exception
from django.http import HttpRequest, HttpResponseBase
from django.urls import Resolver404, ResolverMatch, resolve
from django.utils.module_loading import import_string
from rest_framework.authentication import SessionAuthentication
from rest_framework.response import Response


class TokenApiMiddleware:
    """Answers the token API with `API_MIDDLEWARE` in place of the rest of `MIDDLEWARE`."""

    sync_capable = async_capable = True

    def __init__(self, get_response: Callable[[HttpRequest], Any]) -> None:
        self.get_response = get_response
        self.hooks = [import_string(name)(get_response) for name in settings.API_MIDDLEWARE]
        self.is_async = iscoroutinefunction(get_response)
        if self.is_async:
            markcoroutinefunction(self)

    def __call__(self, request: HttpRequest) -> Any:
        match = _token_route(request.path_info)
        if match is None:
            return self.get_response(request)
        request.resolver_match = match
        if iscoroutinefunction(match.func):
            answer = self._answer_async if self.is_async else async_to_sync(self._answer_async)
            return answer(request, match)
        return (sync_to_async(self._answer) if self.is_async else self._answer)(request, match)

    def _answer(self, request: HttpRequest, match: ResolverMatch) -> HttpResponseBase:
        try:
            response = self._before(request)
            if response is None:
                response = _rendered(match.func(request, *match.args, **match.kwargs))
        except Exception as error:
            response = response_for_exception(request, error)
        return self._after(request, response)

    async def _answer_async(self, request: HttpRequest, match: ResolverMatch) -> HttpResponseBase:
        try:
            response = self._before(request)
            if response is None:
                response = _rendered(await match.func(request, *match.args, **match.kwargs))
        except Exception as error:
            response = await sync_to_async(response_for_exception)(request, error)
        return self._after(request, response)

    def _before(self, request: HttpRequest) -> HttpResponseBase | None:
        for each in self.hooks:
            if hasattr(each, "process_request") and (response := each.process_request(request)):
                return response
        return None

    def _after(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        for each in reversed(self.hooks):
            response = each.process_response(request, response)
        return response


def _token_route(path: str) -> ResolverMatch | None:
    """None for a page, for an unknown route, and for a view that relies on a session or on CSRF."""
    if not path.startswith(settings.API_PREFIXES):
        return None
    try:
        match = resolve(path)
    except Resolver404:
        return None
    view: Any = match.func
    if not hasattr(view, "cls"):  # It is not one of REST framework's.
        return match if getattr(view, "takes_no_session", False) else None
    accepted = view.initkwargs.get("authentication_classes", view.cls.authentication_classes)
    return None if any(issubclass(each, SessionAuthentication) for each in accepted) else match


def _rendered(response: HttpResponseBase) -> HttpResponseBase:
    return response.render() if isinstance(response, Response) else response
