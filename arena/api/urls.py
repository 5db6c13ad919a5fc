from django.urls import include, path
from drf_spectacular.views import SpectacularAPIView
from rest_framework.authentication import SessionAuthentication

from arena.api.common.access import BearerAuthentication, IsAnyone

app_name = "api"

# The docs page asks for it with a session, which matters in an arena behind sign-in.
_schema = SpectacularAPIView.as_view(
    authentication_classes=[BearerAuthentication, SessionAuthentication],
    permission_classes=[IsAnyone],
)

urlpatterns = [
    path("schema/", _schema, name="schema"),
    path("", include("arena.api.accounts")),
    path("", include("arena.api.battles.views")),
    path("", include("arena.api.characters")),
    path("", include("arena.api.evaluations.views")),
    path("", include("arena.api.gateway")),
    path("", include("arena.api.imports")),
    path("", include("arena.api.leaderboard")),
    path("", include("arena.api.operations")),
    path("", include("arena.api.policy")),
    path("", include("arena.api.providers")),
    path("", include("arena.api.studies.views")),
    path("", include("arena.api.submissions")),
    path("", include("arena.api.trainings")),
    path("", include("arena.api.votes")),
]
