from django.urls import path

from arena.battles.models import Report, Vote, Voter
from arena.battles.moderation import views
from arena.battles.moderation.actions import REPORT_ACTIONS, VOTE_ACTIONS, VOTER_ACTIONS

urlpatterns = [
    path("operate/votes/", views.votes, name="votes"),
    path("operate/votes/<int:pk>/", views.vote, name="vote"),
    path("operate/voters/", views.voters, name="voters"),
    path("operate/voters/<int:pk>/", views.voter, name="voter"),
    path("operate/reports/", views.reports, name="reports"),
    *(
        path(
            f"operate/{noun}s/<int:pk>/change/",
            views.act,
            {"model": model, "actions": actions},
            name=f"change_{noun}",
        )
        for noun, model, actions in [
            ("vote", Vote, VOTE_ACTIONS),
            ("voter", Voter, VOTER_ACTIONS),
            ("report", Report, REPORT_ACTIONS),
        ]
    ),
]
