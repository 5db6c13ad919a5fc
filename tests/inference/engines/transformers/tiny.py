"""Tiny random models, on a GPU if there is one, and an engine driven one step at a time."""

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from inference.engines.transformers.decoding.engine import Engine, Generation
from inference.engines.transformers.decoding.sampling import Sampler, Sampling
from inference.engines.transformers.decoding.scheduler import Candidate, Request
from inference.engines.transformers.startup import choose_runner
from inference.engines.transformers.text.reply_text import ReplyText
from inference.engines.transformers.weights.loading import choose_device

DEVICE = choose_device("auto")
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
SPECIAL = ["<pad>", "<|im_start|>", "<|im_end|>"]
VOCABULARY_SIZE = 256 + len(SPECIAL)
SIZES = {
    "vocab_size": VOCABULARY_SIZE,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "tie_word_embeddings": False,
    # Large weights, so that every token of the context sways the next.
    "initializer_range": 0.3,
}


def tiny_model(kind="llama", auto_class=AutoModelForCausalLM, **changes):
    torch.manual_seed(0)
    model = auto_class.from_config(AutoConfig.for_model(kind, **SIZES | changes)).eval()
    for parameter in model.parameters():  # As in published models, which are saved in bfloat16.
        parameter.data = parameter.data.bfloat16().float()
    return model.to(DEVICE)


def byte_tokenizer(chat_template=CHATML):
    """A token for each byte, so that every emoji and CJK character is split."""
    alphabet = SPECIAL + sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({token: index for index, token in enumerate(alphabet)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(SPECIAL)
    return PreTrainedTokenizerFast(
        tokenizer_object=backend,
        pad_token="<pad>",
        eos_token="<|im_end|>",
        chat_template=chat_template,
    )


def save(model, folder, chat_template=CHATML):
    model.save_pretrained(folder)
    byte_tokenizer(chat_template).save_pretrained(folder)
    return folder


def prompt_of(length, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randint(3, VOCABULARY_SIZE, (length,), generator=generator).tolist()


def logits_of(model, prompt):
    return model(torch.tensor([prompt], device=model.device)).logits[0]


def greedy_reference(model, prompt, count):
    inputs = torch.tensor([prompt], device=model.device)
    output = model.generate(
        inputs,
        attention_mask=torch.ones_like(inputs),
        max_new_tokens=count,
        do_sample=False,
        eos_token_id=-1,
    )
    return output[0, len(prompt) :].tolist()


class Bench:
    def __init__(self, model, prefix_cache_bytes=2**28, prefill_tokens=16):
        self.runner = choose_runner(model, prefix_cache_bytes=prefix_cache_bytes, may_round=False)
        if self.runner.prefill_tokens:
            self.runner.prefill_tokens = prefill_tokens
        self.engine = Engine(self.runner, max_batch_size=8, max_queue=8)
        self.events = []

    def submit(self, prompt, count, *, indexes=(0,), temperature=0, seed=None):
        """`indexes` names the random stream of each candidate."""
        generation = Generation(
            request=Request(prompt, [Candidate(index) for index in range(len(indexes))]),
            samplers=[Sampler(Sampling(temperature, seed=seed), index) for index in indexes],
            texts=[ReplyText(lambda tokens: "x" * len(tokens), []) for _ in indexes],
            max_tokens=count,
            stop_tokens=frozenset(),
            emit=self.events.append,
        )
        self.engine.submit(generation)
        return generation

    def finish(self):
        while self.engine.busy:
            self.engine.step()

    def generate(self, prompt, count, **options):
        generation = self.submit(prompt, count, **options)
        self.finish()
        return generation


def tokens_of(generation):
    return [candidate.tokens for candidate in generation.request.candidates]
