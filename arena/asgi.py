import os

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "arena.settings")
_django = get_asgi_application()

# These import models, so Django has to be set up first.
# ruff: noqa: E402
from channels.routing import ProtocolTypeRouter, URLRouter
from channels.sessions import CookieMiddleware
from django.conf import settings
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from arena.accounts.sockets import authenticate
from arena.battles.socket.consumer import websocket_urlpatterns
from arena.core.web.asgi_guards import accept_probes, limit_body_size, require_same_origin
from arena.core.web.static_files import serve_static_files
from arena.core.web.threads import reuse_threads
from arena.gateway.state.upkeep import lifespan

_pages = serve_static_files(accept_probes(limit_body_size(reuse_threads(_django))))
_sockets = require_same_origin(CookieMiddleware(authenticate(URLRouter(websocket_urlpatterns))))

# The only place that reads X-Forwarded-*: everything inside sees the real address and scheme.
application = ProxyHeadersMiddleware(
    ProtocolTypeRouter({"http": _pages, "websocket": _sockets, "lifespan": lifespan}),
    trusted_hosts=settings.RINGSIDE_TRUSTED_PROXIES,
)
