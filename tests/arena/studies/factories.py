import csv
import io

from django.core.files.uploadedfile import SimpleUploadedFile

from arena.evaluations.running import runner
from arena.studies.making.preparing import open_prepared_studies

STUDIES = "/api/v1/studies/"


def table(name, rows, header=("prompt", "output")):
    text = io.StringIO()
    csv.writer(text).writerows([header, *rows])
    return SimpleUploadedFile(f"{name}.csv", text.getvalue().encode())


def outputs(name, text, size=4):
    return table(name, [(f"Question {n}?", f"{text} {n}") for n in range(size)])


def send(client, **fields):
    return client.post(STUDIES, {"name": "Trial", **fields}, format="multipart")


class Made:
    """A study, through the API. By default, `new` says "good" and `old` says "poor"."""

    def __init__(self, client, size=4, **fields):
        if "outputs" not in fields:
            fields["outputs"] = [outputs("old", "poor", size), outputs("new", "good", size)]
        response = send(client, **fields)
        assert response.status_code == 201, response.text
        self.client, self.id = client, response.json()["id"]
        self.route, self.page = f"{STUDIES}{self.id}/", f"/studies/{self.id}/"

    def get(self):
        return self.client.get(self.route).json()

    def post(self, action, **body):
        return self.client.post(f"{self.route}{action}/", body)

    def next(self, voter="ann"):
        response = self.post("next", voter=voter)
        assert response.status_code in (200, 204), response.text
        return response.json() if response.status_code == 200 else None

    def vote(self, voter="ann", likes="good", most=1000, **body):
        """Returns the tasks that they were given."""
        tasks = []
        while len(tasks) < most and (task := self.next(voter)):
            winner = next((side for side in "ab" if likes in task[side]["text"]), "tie")
            assert self.post("votes", task=task["id"], winner=winner, **body).status_code == 201
            tasks.append(task)
        return tasks

    def compare(self, a="old", b="new", **query):
        return self.client.get("/api/v1/compare/", {"a": a, "b": b, "study": self.id, **query})

    def record(self, model):
        [row] = (row for row in self.get()["results"] if row["model"] == model)
        return row["num_wins"], row["num_ties"], row["num_losses"]


def work():
    runner.work()
    open_prepared_studies()
    runner.work()
