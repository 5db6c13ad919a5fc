from django.urls import path

from arena.studies.pages import organising, voting

app_name = "studies"

urlpatterns = [
    path("studies/", organising.index, name="index"),
    path("studies/new/", organising.new, name="new"),
    path("studies/<int:study_id>/", organising.study_page, name="study"),
    path("studies/<int:study_id>/voters/", organising.voters, name="voters"),
    path("studies/<int:study_id>/compare/", organising.compare, name="compare"),
    path("studies/<int:study_id>/change/", organising.change, name="change"),
    path("studies/<int:study_id>/report.html", organising.report_file, name="report_file"),
    path("studies/<int:study_id>/votes.csv", organising.votes_file, name="votes_file"),
    path("vote/join/<slug:study_code>/", voting.join, name="join"),
    path("vote/<slug:voter_code>/", voting.vote, name="vote"),
]
