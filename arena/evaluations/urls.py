from django.urls import path

from arena.evaluations.pages import sets, views

app_name = "evaluations"

urlpatterns = [
    path("evaluations/", views.index, name="index"),
    path("evaluations/manage/", views.manage, name="manage"),
    path("evaluations/sets/<slug:holds>/<int:pk>/", sets.change, name="change_set"),
    path("evaluations/<int:run_id>/", views.run_page, name="run"),
    path("evaluations/<int:run_id>/cancel/", views.cancel, name="cancel"),
    path("evaluations/<int:run_id>/<slug:what>.json", views.download, name="download"),
]
