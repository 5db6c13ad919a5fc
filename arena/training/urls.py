from django.urls import path

from arena.training.pages import views

app_name = "training"

urlpatterns = [
    path("operate/trainings/", views.index, name="index"),
    path("operate/trainings/progress/", views.listing, name="listing"),
    path("operate/trainings/<int:pk>/", views.detail, name="detail"),
    path("operate/trainings/<int:pk>/cancel/", views.cancel, name="cancel"),
    path("operate/trainings/<int:pk>/deploy/", views.deploy, name="deploy"),
    path("operate/trainings/<int:pk>/best-of/", views.best_of, name="best_of"),
]
