"""Model-written character cards."""

import base64
import io
import json

from PIL import Image
from PIL.PngImagePlugin import PngInfo

FIELDS = {
    "name": "Zoë",
    "description": "<BOT> keeps bees.",
    "personality": "Calm",
    "scenario": "<user> visits the hives.",
    "first_mes": "Mind the bees, {{user}}.",
    "mes_example": "<START>\n{{user}}: Ow\n{{char}}: Stand still.",
}


def card(**changes):
    return {"spec": "chara_card_v2", "spec_version": "2.0", "data": FIELDS | changes}


def as_json(document):
    return json.dumps(document, ensure_ascii=False).encode()


def encoded(document):
    return base64.b64encode(as_json(document)).decode()


def as_png(*, packed=False, international=False, **texts):
    info, file = PngInfo(), io.BytesIO()
    for keyword, text in texts.items():
        (info.add_itxt if international else info.add_text)(keyword, text, zip=packed)
    Image.new("RGB", (2, 2)).save(file, "PNG", pnginfo=info)
    return file.getvalue()
