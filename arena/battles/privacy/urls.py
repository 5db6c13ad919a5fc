from django.urls import path

from arena.battles.privacy import views

urlpatterns = [
    path("history/", views.history, name="history"),
    path("history/delete/", views.delete_all, name="delete_conversations"),
    path("history/<uuid:conversation_id>/delete/", views.delete_one, name="delete_conversation"),
    path("privacy/", views.notice, name="privacy"),
]
