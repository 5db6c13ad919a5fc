"""Settings of the submissions app."""

import re

from arena.settings import environment

# Seconds that one whole reply may take.
RINGSIDE_REPLY_TIMEOUT = environment.number("REPLY_TIMEOUT", 600.0)
RINGSIDE_SILENCE_TIMEOUT = environment.number("SILENCE_TIMEOUT", 45.0)
# Seconds that a model server may take to become ready.
RINGSIDE_START_TIMEOUT = environment.number("START_TIMEOUT", 1800.0)

# Hosts (`name` or `name:port`) that any developer may use for an endpoint or function.
RINGSIDE_ALLOWED_ENDPOINT_HOSTS = environment.items("ALLOWED_ENDPOINT_HOSTS")
# How often one developer may submit. Operators are exempt.
RINGSIDE_SUBMIT_RATE = environment.rate("SUBMIT_RATE", "120/hour")
# How often one account may chat with a submission directly.
RINGSIDE_CHAT_RATE = environment.rate("CHAT_RATE", "60/minute")

# Where model files are kept: s3://bucket/prefix. Unset, a folder in RINGSIDE_HOME.
RINGSIDE_ARTIFACT_URL = environment.text("ARTIFACT_URL")
if RINGSIDE_ARTIFACT_URL and not RINGSIDE_ARTIFACT_URL.startswith("s3://"):
    raise environment.refuse("ARTIFACT_URL", "an s3://bucket/prefix URL")
# What runs model servers: `local` processes, or `kserve` on Kubernetes.
RINGSIDE_DEPLOYER = environment.choice("DEPLOYER", ("local", "kserve"), "local")
if RINGSIDE_DEPLOYER == "kserve" and not RINGSIDE_ARTIFACT_URL:
    raise environment.refuse("ARTIFACT_URL", "set when RINGSIDE_DEPLOYER is kserve")

# Gigabytes that local model servers may use together. Unset, all memory but 1 GB.
RINGSIDE_MEMORY_BUDGET_GB = environment.number("MEMORY_BUDGET_GB", None)
# The priority of a training's process, from 0 (like a model server) to 19 (the lowest).
RINGSIDE_TRAINING_NICENESS = environment.count("TRAINING_NICENESS", 10, least=0)
if RINGSIDE_TRAINING_NICENESS > 19:
    raise environment.refuse("TRAINING_NICENESS", "a whole number from 0 to 19")
# The most tokens that a prompt and its reply may hold together on the arena's own servers.
RINGSIDE_MAX_CONTEXT_TOKENS = environment.count("MAX_CONTEXT_TOKENS", 4096)
# The path of llama-server, if it is not on PATH.
RINGSIDE_LLAMA_SERVER = environment.text("LLAMA_SERVER")
# The Python of an environment that has vLLM, in place of `ringside engines install vllm`.
RINGSIDE_VLLM_PYTHON = environment.text("VLLM_PYTHON")

# The namespace of the InferenceServices.
RINGSIDE_KSERVE_NAMESPACE = environment.text("KSERVE_NAMESPACE", "ringside")
if len(RINGSIDE_KSERVE_NAMESPACE) > 29:
    raise environment.refuse("KSERVE_NAMESPACE", "at most 29 characters, to fit in a host name")
# The label that marks this arena's InferenceServices; each arena in a namespace needs its own.
RINGSIDE_KSERVE_ARENA = environment.text("KSERVE_ARENA", "ringside")
# The service account with which model pods read the artifact bucket.
RINGSIDE_KSERVE_SERVICE_ACCOUNT = environment.text("KSERVE_SERVICE_ACCOUNT")
# Container images for the engines, as `engine=image` pairs with commas between.
RINGSIDE_KSERVE_IMAGES = dict(
    pair.partition("=")[::2] for pair in environment.items("KSERVE_IMAGES")
)
if not all(RINGSIDE_KSERVE_IMAGES.values()):
    raise environment.refuse("KSERVE_IMAGES", "a list of engine=image pairs")
# How many of the cluster's GPUs the arena may use.
RINGSIDE_KSERVE_GPU_COUNT = environment.count("KSERVE_GPU_COUNT", 1, least=0)
# Gigabytes of memory on each of those GPUs.
RINGSIDE_KSERVE_GPU_MEMORY_GB = environment.number("KSERVE_GPU_MEMORY_GB", 24.0)
# Their name, as `gpu_counts` shows it.
RINGSIDE_KSERVE_GPU_NAME = environment.text("KSERVE_GPU_NAME", "GPU")
# The taints of the GPU nodes, each as KEY[=VALUE][:EFFECT], with commas between.
RINGSIDE_KSERVE_GPU_TOLERATIONS = environment.items("KSERVE_GPU_TOLERATIONS") or ["nvidia.com/gpu"]
_TAINT = r"[\w./-]+(=[\w.-]+)?(:(NoSchedule|PreferNoSchedule|NoExecute))?"
if not all(re.fullmatch(_TAINT, taint) for taint in RINGSIDE_KSERVE_GPU_TOLERATIONS):
    raise environment.refuse("KSERVE_GPU_TOLERATIONS", "a list of taints such as gpu=a:NoSchedule")
# The labels of the GPU nodes, as `label=value` pairs with commas between.
RINGSIDE_KSERVE_GPU_NODE_SELECTOR = dict(
    pair.partition("=")[::2] for pair in environment.items("KSERVE_GPU_NODE_SELECTOR")
)
if not all(map(all, RINGSIDE_KSERVE_GPU_NODE_SELECTOR.items())):
    raise environment.refuse("KSERVE_GPU_NODE_SELECTOR", "a list of label=value pairs")
# The RuntimeClass of pods that have GPUs, such as `nvidia`.
RINGSIDE_KSERVE_GPU_RUNTIME_CLASS = environment.text("KSERVE_GPU_RUNTIME_CLASS")
