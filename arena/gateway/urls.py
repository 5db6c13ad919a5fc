from django.urls import path

from arena.gateway.pages import views as pages
from arena.gateway.serving import views

app_name = "gateway"

urlpatterns = [
    path("v1/chat/completions", views.chat_completions, name="chat_completions"),
    path("v1/models", views.models, name="models"),
    path("v1/models/<str:model>", views.models, name="model"),
    path("operate/gateway/", pages.index, name="index"),
    path("operate/gateway/keys/<int:pk>/", pages.key, name="key"),
    path("operate/gateway/keys/<int:pk>/revoke/", pages.revoke, name="revoke"),
    path("operate/gateway/keys/<int:pk>/training/", pages.training, name="training"),
    path("operate/gateway/models/<str:submission_id>/", pages.change_model, name="change_model"),
]
