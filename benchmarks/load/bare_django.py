"""The baseline for votes: one Django view with one transaction, on the site's database settings."""

import json

from django.conf import settings
from django.core.asgi import get_asgi_application
from django.db import connection, transaction
from django.http import HttpRequest, JsonResponse
from django.urls import path

from arena.settings.database import DATABASES

settings.configure(DATABASES=DATABASES, ROOT_URLCONF=__name__, SECRET_KEY="-", ALLOWED_HOSTS=["*"])


def set_up(request: HttpRequest) -> JsonResponse:
    with connection.cursor() as cursor:
        cursor.execute("CREATE TABLE IF NOT EXISTS bare_vote (battle text UNIQUE, winner text)")
    return JsonResponse({})


def vote(request: HttpRequest, battle: str) -> JsonResponse:
    winner = json.loads(request.body)["winner"]
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("INSERT INTO bare_vote VALUES (%s, %s)", [battle, winner])
    return JsonResponse({"id": battle})


urlpatterns = [path("", set_up), path("api/v1/battles/<battle>/vote/", vote)]
application = get_asgi_application()
