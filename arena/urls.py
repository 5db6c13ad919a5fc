from django.contrib import admin
from django.urls import include, path

urlpatterns = [
    path("", include("arena.accounts.urls")),
    path("", include("arena.battles.urls")),
    path("", include("arena.leaderboard.urls")),
    path("", include("arena.evaluations.urls")),
    path("", include("arena.developers.urls")),
    path("", include("arena.operations.urls")),
    path("api/v1/", include("arena.api.urls")),
    path("admin/", admin.site.urls),
]
