from django.conf import settings
from django.urls import path
from django.views.generic import RedirectView, TemplateView

from arena.leaderboard.retirement import views as dispute_views
from arena.operations import probes, views

app_name = "operations"

urlpatterns = [
    path("operate/", views.dashboard, name="dashboard"),
    path("operate/submissions/", views.submissions, name="submissions"),
    path("operate/policy/", views.policy, name="policy"),
    path("operate/recompute/", views.recompute, name="recompute"),
    path("operate/audit/", views.audit_log, name="audit"),
    path("operate/disputes/", dispute_views.disputes, name="disputes"),
    path("operate/disputes/<int:pk>/", dispute_views.dispute, name="dispute"),
    path("operate/disputes/<int:pk>/change/", dispute_views.change_dispute, name="change_dispute"),
    path("api/docs/", TemplateView.as_view(template_name="operations/api.html"), name="api_docs"),
    # Browsers ask for it on pages that name no icon, such as the admin's.
    path("favicon.ico", RedirectView.as_view(url=f"{settings.STATIC_URL}logo.svg")),
    path("healthz", probes.health, name="health"),
    path("readyz", probes.readiness, name="readiness"),
]
