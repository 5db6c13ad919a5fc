import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "arena.settings")
django.setup(set_prefix=False)

# These import models, so Django has to be set up first.
# ruff: noqa: E402
from channels.routing import ProtocolTypeRouter, URLRouter
from django.conf import settings
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from arena.battles.socket.consumer import websocket_urlpatterns
from arena.core.handler import OneThreadHandler, serve_static_files
from arena.core.socket_sessions import identify_user
from arena.core.web.asgi_guards import accept_probes, limit_body_size, require_same_origin

_pages = serve_static_files(accept_probes(limit_body_size(OneThreadHandler())))
_sockets = identify_user(URLRouter(websocket_urlpatterns))

# The only place that reads X-Forwarded-*: everything inside sees the real address and scheme.
application = ProxyHeadersMiddleware(
    ProtocolTypeRouter({"http": _pages, "websocket": require_same_origin(_sockets)}),
    trusted_hosts=settings.RINGSIDE_TRUSTED_PROXIES,
)
