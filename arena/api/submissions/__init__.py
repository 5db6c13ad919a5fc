from django.urls import path

from arena.api.submissions import actions, chat, views

_ONE = "submissions/<str:submission_id>/"

urlpatterns = [
    path("submissions/", views.SubmissionListView.as_view(), name="submissions"),
    path(_ONE, views.SubmissionView.as_view(), name="submission"),
    path(f"{_ONE}logs/", views.LogsView.as_view(), name="submission_logs"),
    path(f"{_ONE}events/", views.EventsView.as_view(), name="submission_events"),
    path(f"{_ONE}chat/", chat.ChatView.as_view(), name="submission_chat"),
    path(f"{_ONE}resubmit/", actions.ResubmitView.as_view(), name="submission_resubmit"),
    *(
        path(f"{_ONE}{name}/", view.as_view(), name=f"submission_{name}")
        for name, view in actions.LIFECYCLE_VIEWS.items()
    ),
]
