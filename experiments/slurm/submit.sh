#!/usr/bin/env bash
# submit.sh EXPERIMENT.yaml SHARDS FOLDER [SBATCH FLAG...]
# Submits an array with a task for each shard, and a merge that follows it. Run it again to resume.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
[ $# -ge 3 ] || { sed -n '2s/^# /usage: /p' "$0" >&2; exit 2; }
config=$1 shards=$2 folder=$3
shift 3

# A mistake in the experiment shows here, and not in every task's log.
bestofn generate --config "$config" --shard "0/$shards" --output "$folder/shards" --dry-run >/dev/null
mkdir -p "$folder/logs"
array=$(sbatch --parsable --array "0-$((shards - 1))" --output "$folder/logs/shard-%a.log" "$@" \
    "$here/shard.sbatch" "$config" "$shards" "$folder")
merge=$(sbatch --parsable --dependency "afterok:${array%;*}" --output "$folder/logs/merge.log" \
    "$here/merge.sbatch" "$folder")
echo "${array%;*} ${merge%;*}"
