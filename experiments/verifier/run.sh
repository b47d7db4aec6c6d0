#!/usr/bin/env bash
# Train a verifier on one set of problems, and select with it on another. Run it again to resume.
# It needs `pip install trl peft`.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
out=${1:-$here/../results/verifier}
model=HuggingFaceTB/SmolLM2-135M-Instruct
mkdir -p "$out" && cd "$out"

python3 "$here/../word_problems.py" 180 >problems.jsonl
sample() {
    bestofn local generate --dataset problems.jsonl --model "$model" \
        -n 4 --max-tokens 96 --template '{{ prompt }}' "$@"
}
sample --limit 100 -o train.parquet
sample --offset 100 -o test.parquet

bestofn export train.parquet --as verifier --dedup -o verifier.jsonl
[ -f adapter/adapter_model.safetensors ] ||
    python3 "$here/../train.py" sft verifier.jsonl adapter --model "$model" --lora
bestofn select test.parquet --config "$here/select.yaml"
