"""What a classifier reads. Training shares this, so a reward model is served what it learnt on."""

from typing import Any

from inference.engines.transformers.text.codec import TextCodec

MIN_CONTEXT_TOKENS = 8
Encoding = dict[str, list[int]]


def encode_conversation(codec: TextCodec, messages: list[dict[str, Any]], limit: int) -> Encoding:
    """Too long an input loses its start, because the reply to be judged comes last."""
    if codec.template:
        return {"input_ids": codec.encode_chat(messages, add_generation_prompt=False)[-limit:]}
    *earlier, reply = (message["content"] for message in messages)
    context = "\n".join(earlier)
    return encode_texts(codec, [context, reply][not context :], limit)


def encode_texts(codec: TextCodec, texts: list[str], limit: int) -> Encoding:
    texts = [codec.escape(text) for text in texts]
    room = limit - codec.tokenizer.num_special_tokens_to_add(pair=True) - MIN_CONTEXT_TOKENS
    reply_fits = len(codec.encode(texts[-1], add_special_tokens=False)) <= room
    strategy = "only_first" if reply_fits else "longest_first"
    codec.tokenizer.truncation_side = "left"
    return dict(codec.tokenizer(*texts, truncation=strategy, max_length=limit))
