from django.urls import include, path

from arena.battles.pages import views

app_name = "battles"

urlpatterns = [
    path("", views.new_battle, name="battle"),
    path("battles/waiting/", views.waiting, name="waiting"),
    path("battles/<uuid:conversation_id>/", views.conversation, name="conversation"),
    path("", include("arena.battles.characters.urls")),
    path("", include("arena.battles.moderation.urls")),
    path("", include("arena.battles.privacy.urls")),
]
