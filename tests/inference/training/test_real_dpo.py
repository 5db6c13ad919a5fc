import pytest
from huggingface_hub import snapshot_download
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer

from inference.training.__main__ import run
from inference.training.job import Job, Options, Spec
from inference.training.split import split_pairs
from tests import taste
from tests.support import CHAT_MODEL

# Shorter than the one that the template would add.
SYSTEM = {"role": "system", "content": "Chat."}


@pytest.mark.long
@pytest.mark.real_model
def test_an_adapter_shows_the_voters_taste_on_held_out_prompts(tmp_path, in_process):
    base = snapshot_download(CHAT_MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    pairs = [each.model_copy(update={"prompt": [SYSTEM, *each.prompt]}) for each in taste.pairs(50)]
    spec = Spec(kind="dpo", base_folder=base, options=Options(epochs=2), threads=1)
    (job := Job(tmp_path)).create(spec, pairs)
    assert run(job, spec).accuracy >= 0.9

    tokenizer = AutoTokenizer.from_pretrained(base, padding_side="left")
    prompts = [each.prompt for each in split_pairs(pairs).held_out]
    inputs = tokenizer.apply_chat_template(
        prompts, add_generation_prompt=True, padding=True, return_tensors="pt"
    )

    def share_with_taste(model):
        tokens = model.generate(**inputs, max_new_tokens=4, do_sample=False)
        return sum(map(taste.shows_taste, tokenizer.batch_decode(tokens[:, -4:]))) / len(prompts)

    model = AutoModelForCausalLM.from_pretrained(base, dtype="float32")
    before = share_with_taste(model)
    after = share_with_taste(PeftModel.from_pretrained(model, job.model))
    print(
        f"The base shows the taste in {before:.0%} of its replies, and the adapter in {after:.0%}"
    )
    assert after >= before + 0.5
