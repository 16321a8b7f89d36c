#!/bin/sh
# Fine-tunes SmolLM2-135M-Instruct on planner's train episodes, and evaluates it before and after. Needs micromamba.
# Everything is written inside the folder given. A second run goes on from the last step that finished.
set -eu
work=${1:-build/fine_tuning}
examples=$(dirname "$0")/..
export OMP_NUM_THREADS="${THREADS:-1}" THREADS="${THREADS:-1}" PORT="${PORT:-8080}"

# Serves the model in a folder, or with "" the published one, and plays it on the test split.
evaluate() {
    MODEL=$2 PARALLEL=32 "$examples/llama_cpp/serve.sh" "$work/llama_cpp" >"$work/$1.log" 2>&1 &
    server=$!
    trap 'kill "$server" 2>/dev/null || true' EXIT
    until grep -qs "server is listening" "$work/$1.log"; do
        kill -0 "$server" 2>/dev/null || { tail "$work/$1.log" >&2; exit 1; }
        sleep 1
    done
    voiceenv eval --agent llm --model "$1" --api-base-url "http://127.0.0.1:$PORT/v1" --task whole_call \
        --episodes "$3" --max-tokens 200 --concurrency 32 --timeout 1800 --out "$work/$1"
    kill "$server"
    wait "$server" || true
    rm "$work/$1.log"
}

voiceenv eval --agent planner --task whole_call --split train --episodes 512 --out "$work/planner"
voiceenv export "$work/planner" --out "$work/chats.jsonl"
[ -f "$work/model/tokenizer.json" ] || python "$examples/fine_tuning/train.py" "$work/chats.jsonl" "$work/model"
evaluate before "" 16
evaluate after "$work/model" 200
