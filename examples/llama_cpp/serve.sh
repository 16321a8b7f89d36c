#!/bin/sh
# Serves SmolLM2-135M-Instruct on the CPU, at http://127.0.0.1:$PORT/v1. Needs micromamba and python3.
# The first run installs llama.cpp and converts the model, all inside the folder given.
# MODEL names the folder of a fine-tuned copy to serve in its place, and PARALLEL the number of replies at once.
set -eu
work=${1:-build/llama_cpp}
here=$(dirname "$0")
mkdir -p "$work"

if [ ! -x "$work/env/bin/llama-server" ]; then
    micromamba create -y -p "$(cd "$work" && pwd)/env" -c conda-forge 'llama.cpp=*=cpu*'
fi
if [ ! -f "$work/tools/installed" ]; then
    python3 -m venv "$work/tools"
    "$work/tools/bin/pip" install -q gguf huggingface-hub ml-dtypes safetensors
    touch "$work/tools/installed"
fi
model=${MODEL:-$work/model}
if [ -z "${MODEL:-}" ] && [ ! -f "$model/model.gguf" ]; then
    "$work/tools/bin/hf" download HuggingFaceTB/SmolLM2-135M-Instruct \
        config.json model.safetensors tokenizer.json tokenizer_config.json --local-dir "$model"
fi
if [ ! -f "$model/model.gguf" ] || [ "$model/model.safetensors" -nt "$model/model.gguf" ]; then
    "$work/tools/bin/python" "$here/to_gguf.py" "$model" "$model/model.part"
    mv "$model/model.part" "$model/model.gguf"
fi
exec "$work/env/bin/llama-server" --model "$model/model.gguf" --alias SmolLM2-135M-Instruct \
    --host 127.0.0.1 --port "${PORT:-8080}" --threads "${THREADS:-2}" --parallel "${PARALLEL:-1}" \
    --ctx-size "$((6144 + 2048 * ${PARALLEL:-1}))" --cache-type-k f32 --cache-type-v f32 --flash-attn off
