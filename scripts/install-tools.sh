#!/usr/bin/env bash
# Installs the programs that tests drive. Tests that need a missing one skip, and say so.
set -euo pipefail
cd "$(dirname "$0")/.."

install_chromium() {
  if [ -n "$(type -P chromium chromium-browser google-chrome)" ]; then
    return
  elif [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    echo "Installing Chromium ..." >&2
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium >/dev/null
  else
    echo "Missing: Chromium. Install it with your package manager to run the browser tests." >&2
  fi
}

# from_conda FOLDER PROGRAM PACKAGE...
from_conda() {
  local folder=.tools/$1 program=$2
  shift 2
  if [ -x "$folder/bin/$program" ]; then
    return
  elif command -v micromamba >/dev/null; then
    echo "Installing $* into $folder ..." >&2
    micromamba create --quiet --yes --prefix "$PWD/$folder" --channel conda-forge "$@" >/dev/null
  elif ! command -v "$program" >/dev/null; then
    echo "Missing: $program. Install it, or micromamba, to run the tests that need it." >&2
  fi
}

install_chromium
from_conda llama llama-server "llama.cpp=9222=cpu*"
from_conda seaweedfs weed seaweedfs=4.18
from_conda kubernetes kube-apiserver kubernetes-server=1.34.3 etcd=3.4.16
from_conda kubectl kubectl kubernetes-client=1.34
from_conda compose docker-compose docker-compose
from_conda postgresql initdb postgresql=18
from_conda redis redis-server redis-server=8
command -v npm >/dev/null || from_conda node npm nodejs=22
if [ ! -d .tools/openai-node/node_modules/openai ]; then
  PATH=$PWD/.tools/node/bin:$PATH npm install --silent --no-audit --no-fund --ignore-scripts \
    --prefix .tools/openai-node openai@7.79.0 || echo "Missing: OpenAI's client for Node." >&2
fi
