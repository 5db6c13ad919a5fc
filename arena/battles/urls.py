from django.urls import include, path

app_name = "battles"

urlpatterns = [
    path("", include("arena.battles.characters.urls")),
    path("", include("arena.battles.moderation.urls")),
    path("", include("arena.battles.privacy.urls")),
]
