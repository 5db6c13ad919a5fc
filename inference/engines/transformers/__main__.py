import argparse
import logging
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from inference.engines.transformers.errors import UnusableModel, first_line
from inference.start_up import long_lived_objects

KEY_VARIABLE = "RINGSIDE_ENGINE_KEY"
# OpenMP and the hub read these once, when they are imported.
ENVIRONMENT = {
    # Long enough to bridge the gap between two layers, short enough to free a contested core.
    "GOMP_SPINCOUNT": "10000",
    "KMP_BLOCKTIME": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
}


def at_least(minimum: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if int(text) < minimum:
            raise argparse.ArgumentTypeError(f"must be at least {minimum}")
        return int(text)

    return integer


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m inference.engines.transformers",
        description=f"Serves a model to clients with the key in {KEY_VARIABLE}.",
    )
    add = parser.add_argument
    add("--model", type=Path, required=True, help="a folder of safetensors")
    add("--host", default="127.0.0.1")
    add("--port", type=at_least(1), required=True)
    add("--served-model-name", required=True)
    add("--task", choices=["generate", "classify"], default="generate")
    add("--dtype", choices=["auto", "float32", "bfloat16", "float16"], default="auto")
    add("--device", default="auto", help="auto, cpu or cuda")
    add("--threads", type=at_least(1), help="the most to use; fewer while the machine is busy")
    add("--max-model-len", type=at_least(2), help="tokens of prompt and reply together")
    add("--max-batch-size", type=at_least(1), default=16, help="replies decoded at once")
    add("--max-queue", type=at_least(0), default=64, help="requests that may wait")
    add("--prefix-cache-mb", type=at_least(0), default=256)
    add("--enable-lora", action="store_true", help="lets clients load and unload LoRA adapters")
    add("--adapter-uploads", type=Path, help="a folder that clients may put adapters in")
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    if not (key := os.environ.get(KEY_VARIABLE)):
        sys.exit(f"Set {KEY_VARIABLE} to the key that clients must send.")
    # There is nothing to save, and a step of a large model can take seconds to end.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: os._exit(0))
    os.environ.update(ENVIRONMENT | dict(os.environ) | {"HF_HUB_OFFLINE": "1"})
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    try:
        with long_lived_objects():
            from inference.engines.transformers.startup import serve

        serve(options, key)
    except UnusableModel as error:
        sys.exit(str(error))
    except Exception as error:
        logging.getLogger(__name__).exception("Start-up failed")
        sys.exit(f"The model could not be started: {first_line(error)}.")


if __name__ == "__main__":
    main()
