#!/usr/bin/env bash
# shard.sbatch EXPERIMENT.yaml SHARDS FOLDER, as a task of an array.
#SBATCH --job-name=bestofn
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@90
set -uo pipefail
most_restarts=${BESTOFN_RESTARTS:-20}

bestofn generate --config "$1" --shard "auto/$2" --output "$3/shards" --sandbox bubblewrap --yes &
worker=$!
# The time limit is near: publish, and go back in the queue.
trap 'kill -TERM $worker' USR1
# Pre-empted or cancelled. Slurm signals the worker too, and decides itself whether to requeue.
trap 'most_restarts=0' TERM
# A trap interrupts `wait`, so wait until the worker is gone, and then once more for its status.
while kill -0 $worker 2>/dev/null; do wait $worker; done
wait $worker
status=$?

# Work is left after 3 (retryable errors), 130 (stopped) and 137 (killed). 1 and 2 need a person.
if [[ $status =~ ^(3|130|137)$ ]] && [ "${SLURM_RESTART_COUNT:-0}" -lt "$most_restarts" ]; then
    # The last task has the array's own job id, which alone would requeue all of them.
    scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
fi
exit $status
