"""The fast path: every request of a step in one forward pass."""

import torch
from transformers import PreTrainedModel
from transformers.cache_utils import get_layer_types_and_kwargs

from inference.engines.transformers.decoding import attention
from inference.engines.transformers.decoding.attention import PROMPT, KeyValues, PackedRow, Segment
from inference.engines.transformers.decoding.prefix_cache import PrefixCache
from inference.engines.transformers.decoding.scheduler import Request, Work
from inference.engines.transformers.errors import first_line
from inference.engines.transformers.weights.lora import adapted

# A step with this many prompt tokens delays the replies that share it by well under a second.
CPU_PREFILL_TOKENS = 256
GPU_PREFILL_TOKENS = 2048


class PackedRunner:
    def __init__(self, model: PreTrainedModel, prefix_cache_bytes: int) -> None:
        self.model = model
        self.device = model.device
        on_cpu = self.device.type == "cpu"
        self.prefill_tokens: int | None = CPU_PREFILL_TOKENS if on_cpu else GPU_PREFILL_TOKENS
        self._prefixes: PrefixCache[KeyValues] = PrefixCache(prefix_cache_bytes)
        self._stores: dict[Request, KeyValues] = {}

    def begin(self, request: Request) -> int:
        store = self._stores[request] = KeyValues(len(request.prompt))
        # The prompt's last token always runs, because its logits are not kept.
        length, cached = self._prefixes.find(request.prompt[:-1], _scope(request))
        if cached is not None:
            store.start_from(cached, length)
        return length

    def run(self, batch: list[Work]) -> list[torch.Tensor]:
        segments, tokens, positions = [], [], []
        wanted: list[int] = []
        for work in batch:
            count = len(work.tokens)
            store = self._stores[work.request]
            owners = [PROMPT] * count if work.is_prefill else [c.index for c in work.candidates]
            store.claim(owners, work.positions)
            segments.append(Segment(store, count))
            tokens += work.tokens
            positions += work.positions
            if work.is_prefill:
                wanted += [len(tokens) - 1] * len(work.candidates)
            else:
                wanted += range(len(tokens) - count, len(tokens))
        with adapted((work.request.adapter, len(work.tokens)) for work in batch):
            logits = _forward(self.model, PackedRow(segments), tokens, positions, wanted or [0])
        return list(logits[: len(wanted)].float().cpu())

    def end(self, request: Request, *, reusable: bool) -> None:
        store = self._stores.pop(request, None)
        if store is not None and reusable:
            # Several candidates' slots are interleaved, so only their prompt is a prefix.
            reply = request.candidates[0].tokens if len(request.candidates) == 1 else []
            tokens = (request.prompt + reply)[: len(store)]
            self._prefixes.add(tokens, store, store.size_bytes, _scope(request))


def _scope(request: Request) -> str:
    """The same tokens have other keys and values under each adapter."""
    return request.adapter.id if request.adapter else ""


def _forward(
    model: PreTrainedModel,
    row: PackedRow,
    tokens: list[int],
    positions: list[int],
    wanted: list[int],
) -> torch.Tensor:
    device = model.device
    return model(
        input_ids=torch.tensor([tokens], device=device),
        position_ids=torch.tensor([positions], device=device),
        logits_to_keep=torch.tensor(wanted, device=device),
        use_cache=False,
        packed_row=row,
    ).logits[0]


def switch_to_packed_attention(model: PreTrainedModel) -> str | None:
    """Returns None once switched, or the reason why the model was left as it was."""
    config = model.config.get_text_config()
    kinds = set(get_layer_types_and_kwargs(config)[0]) - {"dummy"}
    if not model.is_backend_compatible():
        return "it does not run on transformers' attention interface alone"
    if kinds - {"full_attention", "sliding_attention"}:
        return f"it has layers of the kinds {', '.join(sorted(kinds))}"
    if "longrope" in str(getattr(config, "rope_parameters", "")):
        return "its position encoding depends on the longest sequence in the batch"
    original = model.config._attn_implementation  # noqa: SLF001 (it has no public getter)
    try:
        _switch_and_compare(model)
    except Exception as error:  # Whatever an architecture trips over, its own attention works.
        model.set_attn_implementation(original)
        return first_line(error)
    return None


@torch.inference_mode()
def _switch_and_compare(model: PreTrainedModel) -> None:
    """A text in two steps, packed behind another, must give the logits that it gives alone."""
    config = model.config.get_text_config()
    text = [(7 + 13 * index) % config.vocab_size for index in range(8)]
    expected = model(torch.tensor([text], device=model.device)).logits[0, 5:].float()
    model.set_attn_implementation(attention.NAME)
    stores = [KeyValues(len(text)), KeyValues(len(text))]
    for positions in ([0, 1, 2, 3, 4], [5, 6, 7]):
        count = len(positions)
        for store in stores:
            store.claim([PROMPT] * count, positions)
        row = PackedRow([Segment(store, count) for store in stores])
        tokens = [text[-1 - p] for p in positions] + [text[p] for p in positions]
        logits = _forward(model, row, tokens, positions * 2, list(range(count, 2 * count)))
    tolerance = 1e-3 if model.dtype == torch.float32 else 0.1
    if not (logits.float() - expected).norm() <= tolerance * expected.norm():
        raise ValueError("packed attention gave other logits than its own")
    # The text is shorter than any window, so a window that lives only in the mask is looked for.
    if "sliding_attention" in get_layer_types_and_kwargs(config)[0] and not any(row.windows):
        raise ValueError("it does not tell the attention function its sliding window")
