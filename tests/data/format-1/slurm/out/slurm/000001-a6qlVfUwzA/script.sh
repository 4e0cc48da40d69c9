#!/bin/bash
set -e
cd /study
exec /study/simfer task /study/out/slurm/000001-a6qlVfUwzA "$SLURM_ARRAY_TASK_ID"
