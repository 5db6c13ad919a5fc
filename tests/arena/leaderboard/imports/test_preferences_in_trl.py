import pytest
from click.testing import CliRunner

from arena.battles.models import Conversation
from arena.cli import main
from tests.arena.battles.factories import make_battle, make_live_vote, make_vote, make_voter
from tests.arena.submissions.factories import make_submission
from tests.inference.training.conftest import in_process  # noqa: F401


@pytest.mark.slow
@pytest.mark.usefixtures("db", "in_process")
@pytest.mark.parametrize(("kind", "suffix"), [("Reward", "jsonl"), ("DPO", "parquet")])
def test_trl_trains_on_the_export_unchanged(tmp_path, kind, suffix):
    import trl
    from datasets import Dataset

    from tests.inference.engines.transformers.tiny import save, tiny_model

    pair = make_submission("ada"), make_submission("bo")
    chat = Conversation.objects.create(voter=make_voter(), system_text="Be Wren.", greeting="Come.")
    make_vote(*pair, "b", battle=make_battle(*pair, conversation=chat))
    make_live_vote(*pair)
    file = str(tmp_path / f"pairs.{suffix}")
    CliRunner().invoke(main, ["export", "--layout", "preference", "--output", file])

    read = Dataset.from_json if suffix == "jsonl" else Dataset.from_parquet
    settings = {"max_steps": 1, "use_cpu": True, "bf16": False, "save_strategy": "no"}
    trainer = getattr(trl, f"{kind}Trainer")(
        str(save(tiny_model(), tmp_path / "base")),
        args=getattr(trl, f"{kind}Config")(str(tmp_path / "run"), **settings),
        train_dataset=read(file, cache_dir=str(tmp_path / "cache")),
    )
    assert trainer.train().training_loss > 0
    chosen = [trainer.processing_class.decode(row["chosen_ids"]) for row in trainer.train_dataset]
    assert ["Hey." in text for text in chosen] == [True, False]
