from django.urls import path

from arena.leaderboard.imports import views

urlpatterns = [
    path("operate/imports/", views.imports, name="imports"),
    path("operate/imports/progress/", views.progress, name="import_progress"),
    path("operate/imports/<int:pk>/change/", views.change, name="change_import"),
    path("operate/export/", views.export, name="export"),
]
