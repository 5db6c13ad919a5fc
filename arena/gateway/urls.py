from django.urls import path

from arena.gateway.serving import views

app_name = "gateway"

urlpatterns = [
    path("v1/chat/completions", views.chat_completions, name="chat_completions"),
    path("v1/models", views.models, name="models"),
    path("v1/models/<str:model>", views.models, name="model"),
]
