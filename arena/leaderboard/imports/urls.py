from django.urls import path

from arena.leaderboard.imports import views

urlpatterns = [
    path("operate/imports/", views.imports, name="imports"),
    path("operate/imports/progress/", views.progress, name="import_progress"),
    path("operate/export/", views.export, name="export"),
]
