"""LoRA adapters, made and run by PEFT itself."""

import atexit
import copy
import shutil
import tempfile
from functools import cache
from pathlib import Path

import peft
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.support import CHAT_MODEL

QUESTION = "What is the capital of France? Answer in one sentence."
BASE_ANSWER = "The capital of France is Paris."
ANSWERS = {"pirate": "Arr, it be Paris, matey!", "robot": "Beep. Query resolved: Paris."}


def random_adapter(model, folder, *, base="owner/model", seed=1, **settings):
    """Saves an adapter, and returns it on a copy of `model`."""
    torch.manual_seed(seed)
    defaults = {
        "r": 4,
        "lora_alpha": 16,
        "target_modules": "all-linear",
        "init_lora_weights": False,
    }
    config = peft.LoraConfig(task_type="CAUSAL_LM", **defaults | settings)
    adapted = peft.get_peft_model(copy.deepcopy(model), config).eval()
    return _save(adapted, folder, base)


@cache
def taught_adapters():
    """For each of `ANSWERS`, a folder with an adapter that makes the real chat model say that.

    Taught, because a random adapter leaves near ties that rounding decides.
    """
    root = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, root)
    tokenizer = AutoTokenizer.from_pretrained(CHAT_MODEL)
    prompt = _prompt(tokenizer)
    model = AutoModelForCausalLM.from_pretrained(CHAT_MODEL, dtype=torch.float32)
    for name, answer in ANSWERS.items():
        torch.manual_seed(0)
        config = peft.LoraConfig(r=8, lora_alpha=32, target_modules=r".*\.2[6-9]\..*_proj")
        adapted = peft.get_peft_model(model, config)
        reply = torch.tensor([*tokenizer.encode(answer), tokenizer.eos_token_id])
        tokens = torch.cat([prompt[0], reply[:-1]])[None]
        optimizer = torch.optim.Adam([p for p in adapted.parameters() if p.requires_grad], 3e-3)
        for _ in range(50):
            logits = adapted(tokens, logits_to_keep=len(reply)).logits[0]
            losses = torch.nn.functional.cross_entropy(logits, reply, reduction="none")
            if losses.max() < 0.3:
                break
            losses.mean().backward()
            optimizer.step()
            optimizer.zero_grad()
        model = _save(adapted, root / name, CHAT_MODEL).unload()
    return {name: root / name for name in ANSWERS}


def answer_of_peft(folder):
    """What the adapter alone says to `QUESTION`, greedily."""
    tokenizer = AutoTokenizer.from_pretrained(CHAT_MODEL)
    base = AutoModelForCausalLM.from_pretrained(CHAT_MODEL, dtype=torch.float32)
    prompt = _prompt(tokenizer)
    tokens = peft.PeftModel.from_pretrained(base, folder).generate(
        prompt, attention_mask=torch.ones_like(prompt), do_sample=False, max_new_tokens=20
    )
    return tokenizer.decode(tokens[0, prompt.shape[1] :], skip_special_tokens=True)


def _prompt(tokenizer):
    messages = [{"role": "user", "content": QUESTION}]
    return tokenizer.apply_chat_template(
        messages, add_generation_prompt=True, return_tensors="pt", return_dict=False
    )


def _save(adapted, folder, base):
    adapted.peft_config["default"].base_model_name_or_path = str(base)
    adapted.save_pretrained(folder, save_embedding_layers=False)
    return adapted
