"""A WebSocket is signed in once, and can stay open for days."""

from django.contrib.auth import get_user
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest

from arena.core.database import OUTAGES, in_database_thread
from arena.core.web.asgi_guards import Application, Message, Receive, Send

# The page connects again after this code, as whoever its cookies now say.
RECONNECT = 1012


def close_when_signed_out(application: Application) -> Application:
    """Before each frame, checks that the session lives and that its account is switched on."""

    async def guarded(scope: Message, receive: Receive, send: Send) -> None:
        if scope["user"].is_anonymous:
            return await application(scope, receive, send)
        session_key = scope["session"].session_key

        async def checked_receive() -> Message:
            message = await receive()
            is_frame = message["type"] == "websocket.receive"
            if is_frame and await in_database_thread(_is_signed_out, session_key):
                await send({"type": "websocket.close", "code": RECONNECT})
                return {"type": "websocket.disconnect", "code": RECONNECT}
            return message

        return await application(scope, checked_receive, send)

    return guarded


def _is_signed_out(session_key: str) -> bool:
    request = HttpRequest()
    request.session = SessionStore(session_key)
    try:
        return get_user(request).is_anonymous
    except OUTAGES:
        return False  # The frame needs the database too, and its refusal tells the voter why.
