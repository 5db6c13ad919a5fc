"""A WebSocket is signed in once, and can stay open for days."""

from django.conf import settings
from django.contrib.auth import get_user
from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.models import AnonymousUser
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest

from arena.core.database import OUTAGES, in_database_thread
from arena.core.web.asgi_guards import Application, Message, Receive, Send

# The page connects again after this code, as whoever its cookies now say.
RECONNECT = 1012


def authenticate(application: Application) -> Application:
    """Sets `user`, and before each frame checks that its session lives and its account is on.

    Channels' own middleware would look at the session again for every word that is sent.
    """

    async def guarded(scope: Message, receive: Receive, send: Send) -> None:
        key = scope["cookies"].get(settings.SESSION_COOKIE_NAME)
        user = await in_database_thread(_user_of, key) if key else AnonymousUser()

        async def checked_receive() -> Message:
            message = await receive()
            is_frame = message["type"] == "websocket.receive"
            if is_frame and user.is_authenticated and await in_database_thread(_is_signed_out, key):
                await send({"type": "websocket.close", "code": RECONNECT})
                return {"type": "websocket.disconnect", "code": RECONNECT}
            return message

        return await application({**scope, "user": user}, checked_receive, send)

    return guarded


def _user_of(session_key: str) -> AbstractBaseUser | AnonymousUser:
    request = HttpRequest()
    request.session = SessionStore(session_key)
    return get_user(request)


def _is_signed_out(session_key: str) -> bool:
    try:
        return _user_of(session_key).is_anonymous
    except OUTAGES:
        return False  # The frame needs the database too, and its refusal tells the voter why.
