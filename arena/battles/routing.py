from typing import Any

from django.urls import path

from arena.battles.socket.consumer import BattleConsumer

websocket_urlpatterns: list[Any] = [path("ws/battle/", BattleConsumer.as_asgi())]
