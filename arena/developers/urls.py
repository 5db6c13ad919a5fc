from django.urls import path, register_converter

from arena.developers.converters import SubmissionIdConverter
from arena.developers.providers import views as providers
from arena.developers.views import mine, playground, submission, submit

register_converter(SubmissionIdConverter, "any_id")

app_name = "developers"

# An imported model's id may hold slashes, so nothing else lives under submissions/.
urlpatterns = [
    path("submissions/<any_id:submission_id>/", submission.submission_page, name="submission"),
    path("progress/<slug:submission_id>/", submission.live_progress, name="progress"),
    path("lifecycle/<slug:submission_id>/", submission.act, name="act"),
    path("playground/<slug:submission_id>/", playground.chat, name="chat"),
    path("submit/", submit.submit, name="submit"),
    path("submit/preview/", submit.preview, name="preview"),
    path("submit/from/<slug:submission_id>/", submit.submit_again, name="resubmit"),
    path("edit/<slug:submission_id>/", submit.edit, name="edit"),
    path("operate/providers/", providers.providers, name="providers"),
    path("operate/providers/<str:name>/offer/", providers.offer, name="provider_offer"),
    path("operate/providers/<str:name>/add/", providers.add_models, name="add_models"),
    path("operate/providers/<str:name>/status/", providers.status, name="provider_status"),
    path("operate/providers/<str:name>/change/", providers.change, name="change_provider"),
    path("operate/providers/<str:name>/delete/", providers.delete, name="delete_provider"),
    path("me/", mine.mine, name="mine"),
    path("me/tokens/", mine.create_token, name="create_token"),
    path("me/tokens/<int:token_id>/revoke/", mine.revoke_token, name="revoke_token"),
    path("me/delete/", mine.delete, name="delete_account"),
]
