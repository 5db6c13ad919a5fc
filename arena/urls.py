from django.contrib import admin
from django.urls import include, path

from arena.api.operations import MetricsView

handler404 = "arena.api.common.errors.not_found"

urlpatterns = [
    path("", include("arena.gateway.urls")),
    path("api/v1/", include("arena.api.urls")),
    path("", include("arena.accounts.urls")),
    path("", include("arena.battles.urls")),
    path("", include("arena.leaderboard.urls")),
    path("", include("arena.evaluations.urls")),
    path("", include("arena.studies.urls")),
    path("", include("arena.training.urls")),
    path("", include("arena.developers.urls")),
    path("", include("arena.operations.urls")),
    path("metrics", MetricsView.as_view(), name="metrics"),
    path("admin/", admin.site.urls),
]
