#!/bin/sh
# One shard of a sweep for each task of a Slurm job array:
#
#     sbatch --array=1-8 sweep.sh 8 parts scenario.json --vary replicas=1..16
#     kvsim merge parts/part-*.json --out sweep.json
#
# The arguments are the number of shards, a folder that every node sees, and those of `kvsim sweep`.
# A task that is requeued resumes, and --array=3 runs shard 3 alone again. KVSIM names the program.
#
#SBATCH --job-name=kvsim-sweep
#SBATCH --ntasks=1
#SBATCH --requeue
set -eu

if [ "$#" -lt 3 ] || [ -z "${SLURM_ARRAY_TASK_ID:-}" ]; then
    echo "usage: sbatch --array=1-N sweep.sh N FOLDER [SCENARIO.json] --vary KEY=VALUES ..." >&2
    exit 2
fi
shards=$1
folder=$2
shift 2

mkdir -p -- "$folder"
exec "${KVSIM:-kvsim}" sweep "$@" --jobs "${SLURM_CPUS_PER_TASK:-1}" \
    --shard "$SLURM_ARRAY_TASK_ID/$shards" --out "$folder/part-$SLURM_ARRAY_TASK_ID.json"
