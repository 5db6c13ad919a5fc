from django.urls import include, path

from arena.leaderboard.pages import downloads, views

app_name = "leaderboard"

urlpatterns = [
    path("leaderboard/", views.index, name="index"),
    path("leaderboard/head-to-head/", views.matrix, name="matrix"),
    path("leaderboard/cost/", views.cost, name="cost"),
    path("leaderboard/compare/", views.compare, name="compare"),
    path("leaderboard/retirements/", views.retirements, name="retirements"),
    path("leaderboard/method/", views.method, name="method"),
    path("leaderboard.csv", downloads.as_csv, name="csv"),
    path("leaderboard.json", downloads.as_json, name="json"),
    path("", include("arena.leaderboard.imports.urls")),
]
