from django.urls import path

from arena.battles.characters import views

urlpatterns = [
    path("characters/", views.gallery, name="gallery"),
    path("operate/characters/", views.characters, name="characters"),
    path("operate/characters/new/", views.edit, name="new_character"),
    path("operate/characters/<slug:slug>/edit/", views.edit, name="edit_character"),
    path("operate/characters/<slug:slug>/change/", views.change, name="change_character"),
]
