from django.urls import include, path
from drf_spectacular.views import SpectacularAPIView

from arena.api.access import IsAnyone

app_name = "api"

urlpatterns = [
    path("schema/", SpectacularAPIView.as_view(permission_classes=[IsAnyone]), name="schema"),
    path("", include("arena.api.accounts")),
    path("", include("arena.api.battles")),
    path("", include("arena.api.characters")),
    path("", include("arena.api.evaluations")),
    path("", include("arena.api.imports")),
    path("", include("arena.api.leaderboard")),
    path("", include("arena.api.operations")),
    path("", include("arena.api.policy")),
    path("", include("arena.api.retirement")),
    path("", include("arena.api.submissions")),
    path("", include("arena.api.votes")),
]
