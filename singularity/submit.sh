#!/usr/bin/env bash
set -euo pipefail

usage() {
    cat <<END
usage: $0 [--shards N] [--group-only] IMAGE BIDS_DIR OUT_DIR [OPTIONS] [-- GROUP_OPTIONS]

Submit a study to SLURM: an array job over participants, then the group job.

  OPTIONS         neurofoci's options for both levels, such as --modality T1w or --norms FILE
  GROUP_OPTIONS   those for the group level alone, such as --contrast AD:CN or --controls CN
  --shards N      spread --permutations over an array of N jobs before the group job
  --group-only    skip the participants, as for cohorts that are already in a template space

SBATCH_PARTITION, SBATCH_ACCOUNT, SBATCH_TIMELIMIT and SBATCH_MEM_PER_NODE apply to every job.
END
    exit "$1"
}

shards=0 group_only=false
while [[ ${1:-} == -* ]]; do
    case $1 in
        --shards) [[ ${2:-} =~ ^[1-9][0-9]*$ ]] || usage 64 >&2; shards=$2; shift 2 ;;
        --group-only) group_only=true; shift ;;
        -h | --help) usage 0 ;;
        *) usage 64 >&2 ;;
    esac
done
(($# >= 3)) || usage 64 >&2
here=$(dirname "$(realpath "$0")")
image=$(realpath -e "$1") bids=$(realpath -e "$2") out=$(realpath -m "$3")
shift 3
runtime=$(command -v apptainer || command -v singularity) ||
    { echo "Neither apptainer nor singularity is on the PATH. Load its module." >&2; exit 66; }

# Every folder keeps its own path inside the container, so that a later job or a run outside it
# finds the results up to date. A derivative may need its dataset's table and annexed files.
input=$bids
[[ $(basename "$(dirname "$bids")") == derivatives ]] && input=$(dirname "$(dirname "$bids")")
mkdir -p "$out"
folders=("$PWD" "$input" "$out")

# The labels are taken out of the options, since each array job gets only one of them.
options=() group_options=() labels=() for_group=false flag=
for argument; do
    [[ $argument == -* ]] && flag=${argument%%=*}
    value=${argument##*=}
    if [[ $argument == -- ]]; then
        for_group=true
    elif [[ $flag == --participant[-_]label ]]; then
        [[ $value == -* ]] || labels+=("$value")
    else
        if $for_group || [[ $flag == --controls ]]; then
            group_options+=("$argument")
        else
            options+=("$argument")
        fi
        [[ $flag =~ ^(-w|--work[-_]dir)$ && $value != -* ]] && mkdir -p "$value"
        if [[ -d $value ]]; then
            folders+=("$(realpath "$value")")
        elif [[ -e $value ]]; then
            folders+=("$(realpath "$(dirname "$value")")")
        fi
    fi
done
if ((${#labels[@]})); then
    group_options+=(--participant-label "${labels[@]}")
else
    for folder in "$bids"/sub-*/; do [[ -d $folder ]] && labels+=("$(basename "$folder")"); done
fi

binds=$(printf '%s\n' "${folders[@]}" | sort -u | paste -sd,)
app=("$runtime" run --cleanenv --bind "$binds" "$image" "$bids" "$out")
group=("${app[@]}" group "${options[@]}" "${group_options[@]}")

# A mistake in the options shows now, not after hours in the queue.
"${group[@]}" --dry-run >neurofoci-plan.log

# submit SCRIPT ARRAY ARGUMENTS: each job waits for the one before, even if a part of that fails.
after=
submit() {
    local id
    id=$(sbatch --parsable ${after:+--dependency=afterany:$after} ${2:+--array=$2} \
        "$here/$1.sbatch" "${@:3}")
    after=${id%%;*}
    echo "$1: job $after"
}

if ! $group_only && ((${#labels[@]})); then
    submit participant "1-${#labels[@]}" "${labels[*]}" "${app[@]}" participant "${options[@]}"
fi
((shards == 0)) || submit permutations "1-$shards" "$shards" "${group[@]}"
submit group "" "${group[@]}"
