import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from arena.core.errors import InvalidInput
from arena.evaluations.sets.library import add_output_set, add_prompt_set
from tests.arena.evaluations.factories import upload
from tests.ratings.formats.samples import workbook
from tests.support import public_data

pytestmark = pytest.mark.django_db


def test_only_new_content_makes_a_new_version():
    table = SimpleUploadedFile("set.csv", b"\xef\xbb\xbfPrompt;Id\r\nHi, you;1\r\n")
    files = [upload([{"prompt": "Hi, you"}]), table, upload([{"prompt": "Bye"}])]
    assert [add_prompt_set(file, actor=None).version for file in files] == [1, 1, 2]


@pytest.mark.parametrize("file", ["tasks-v1.5.json", "tasks-v1.5.JSON.gz", "tasks-v1.5"])
def test_a_set_is_named_after_its_file_less_the_extensions(file):
    assert add_prompt_set(upload([{"prompt": "Hi"}], file), actor=None).name == "tasks-v1.5"


def test_arena_hards_questions_load_as_they_are():
    rows = [{"question_id": "f00", "category": "hard", "turns": [{"content": "Why is ice slick?"}]}]
    prompt = add_prompt_set(upload(rows), actor=None).prompts.get()
    assert (prompt.turns, prompt.category) == (["Why is ice slick?"], "hard")


def test_a_models_turn_is_not_taken_for_a_prompt():
    with pytest.raises(InvalidInput, match="role is 'assistant'"):
        add_prompt_set(upload([{"turns": [{"role": "assistant", "content": "Hi"}]}]), actor=None)


@pytest.mark.parametrize("add", [add_prompt_set, add_output_set])
def test_a_workbook_gives_the_same_set_as_json(add):
    rows = [["Sums"], ["Instruction", "Output"], ["6 × 7?", 42], ["Say nothing."]]
    same = [
        {"instruction": "6 × 7?", "output": "42"},
        {"instruction": "Say nothing.", "output": ""},
    ]
    from_workbook = add(SimpleUploadedFile("set.xlsx", workbook(rows)), actor=None)
    assert from_workbook == add(upload(same), actor=None)


def test_a_faulty_row_is_named():
    with pytest.raises(InvalidInput, match="row 2: has no prompt"):
        add_prompt_set(upload([{"prompt": "Hi"}, {"answer": "No"}]), actor=None)


@pytest.mark.parametrize(
    ("name", "size", "turns"),
    [("mt-bench-question.jsonl", 80, 2), ("alpacaeval1-alpaca-7b-annotations.json.gz", 805, 1)],
)
def test_public_files_load_as_they_are(name, size, turns):
    stored = add_prompt_set(SimpleUploadedFile(name, public_data(name).read_bytes()), actor=None)
    assert [len(prompt.turns) for prompt in stored.prompts.all()] == [turns] * size
