#!/usr/bin/env bash
# merge.sbatch FOLDER, once every shard is done.
#SBATCH --job-name=bestofn-merge
#SBATCH --requeue
#SBATCH --kill-on-invalid-dep=yes
set -euo pipefail

bestofn merge "$1/shards" --output "$1/results.parquet" --overwrite
bestofn inspect "$1/results.parquet"
