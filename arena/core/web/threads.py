"""Which thread runs the synchronous parts of a request.

Left alone, Django starts a thread for each request and keeps it until the response has been sent.
That costs a new SQLite connection each time, and a thread for as long as a model takes to reply.
"""

from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

from asgiref.sync import ThreadSensitiveContext, iscoroutinefunction

from arena.core.web.asgi_guards import Application, Message, Receive, Send, view_of

SHARED_THREADS = 4
MAX_IDLE_THREADS = 16


def reuse_threads(application: Application) -> Application:
    """A synchronous view borrows a thread to itself. Async views, which wait, share a few."""
    shared = cycle([_thread("shared") for _ in range(SHARED_THREADS)])
    idle: list[ThreadPoolExecutor] = []

    async def on_a_thread(scope: Message, receive: Receive, send: Send) -> None:
        is_async = iscoroutinefunction(view_of(scope))
        thread = next(shared) if is_async else idle.pop() if idle else _thread("request")
        try:
            async with ThreadSensitiveContext(executor=thread):
                await application(scope, receive, send)
        finally:
            if not is_async and len(idle) < MAX_IDLE_THREADS:
                idle.append(thread)

    return on_a_thread


def _thread(name: str) -> ThreadPoolExecutor:
    """It starts with its first call, and ends once nothing refers to it."""
    return ThreadPoolExecutor(max_workers=1, thread_name_prefix=name)
