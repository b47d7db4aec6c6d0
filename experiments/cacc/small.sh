#!/usr/bin/env bash
# CACC against plain resampling, at a size for two cores. Run it again to resume.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
out=${1:-$here/../results/cacc}
mkdir -p "$out" && cd "$out"

python3 "$here/../word_problems.py" 50 >problems.jsonl
bestofn local generate --dataset problems.jsonl -o base.parquet \
    -n 4 --max-tokens 64 --top-p 0.95 --template '{{ prompt }}'
# Each adds four candidates of up to 160 tokens to the same pools.
bestofn complete base.parquet -o cacc.parquet
bestofn complete base.parquet -o resample.parquet --variant resample
bestofn inspect resample.parquet cacc.parquet --repaired
