"""Tells a WebSocket whose it is."""

from importlib import import_module

from channels.auth import AuthMiddleware
from channels.sessions import CookieMiddleware
from django.conf import settings

from arena.core.web.asgi_guards import Application, Message, Receive, Send


def identify_user(application: Application) -> Application:
    """Channels' `AuthMiddlewareStack`, less its check at each frame for a session to save."""
    store = import_module(settings.SESSION_ENGINE).SessionStore
    with_user = AuthMiddleware(application)

    async def with_session(scope: Message, receive: Receive, send: Send) -> None:
        session = store(scope["cookies"].get(settings.SESSION_COOKIE_NAME))
        await with_user(scope | {"session": session}, receive, send)

    return CookieMiddleware(with_session)
