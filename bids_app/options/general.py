"""Options that do not belong to one method."""

import re
from argparse import ArgumentTypeError
from dataclasses import dataclass
from pathlib import Path

from bids_app.options.fields import existing_path, megabytes, number, option, path
from neurofoci.errors import UsageError
from neurofoci.kinds import kind_named
from neurofoci.parallel import available_cpus


def modality(text: str) -> str:
    try:
        return kind_named(text).name
    except UsageError as error:
        raise ArgumentTypeError(str(error)) from error


def contrast(text: str) -> str:
    """It is split once the groups are known, since a group's name may hold a colon."""
    if not re.search(r"\S\s*:\s*\S", text):
        raise ArgumentTypeError(f"write PATIENTS:REFERENCE, such as AD:CN, not {text}")
    return text


def named_path(text: str) -> tuple[str, Path]:
    name, _, folder = ("", "", text) if Path(text).exists() else text.rpartition("=")
    return name or path(folder).name, existing_path(folder)


def image_pattern(text: str) -> str:
    if "{participant_id}" not in text and "{subject}" not in text:
        raise ArgumentTypeError("it must hold {participant_id} (sub-01) or {subject} (01)")
    return text


def _labels(flag: str, prefix: str, text: str) -> tuple[str, ...]:
    return option(
        flag,
        default=(),
        nargs="+",
        action="extend",
        type=lambda label: label.removeprefix(prefix),
        metavar="LABEL",
        help=f"{text}; the {prefix} prefix is optional",
    )


@dataclass(frozen=True)
class InputOptions:
    """which scans to use"""

    modalities: tuple[str, ...] = option(
        "--modality",
        default=(),
        nargs="+",
        action="extend",
        type=modality,
        metavar="NAME",
        help="bold for focus; otherwise T1w, GM, pet, lesion, or the suffix of any template-space "
        "map, such as FA (default: bold; with a contrast or outcome, what the dataset has)",
    )
    participants: tuple[str, ...] = _labels("--participant-label", "sub-", "only these people")
    sessions: tuple[str, ...] = _labels("--session-label", "ses-", "only these sessions")
    tracers: tuple[str, ...] = _labels("--tracer-label", "trc-", "only this PET tracer")
    task: str | None = option("--task-id", "-t", metavar="LABEL", help="only this fMRI task")
    space: str | None = option("--space", help="the template space to take, of several")
    filter_file: Path | None = option(
        "--bids-filter-file",
        type=existing_path,
        metavar="FILE",
        help="JSON of entities to match for bold, t1w, gm and pet",
    )
    derivatives: tuple[tuple[str, Path], ...] = option(
        "--derivatives",
        "-d",
        default=(),
        nargs="+",
        action="extend",
        type=named_path,
        metavar="[NAME=]DIR",
        help="fMRIPrep, sMRIPrep or PETPrep output to use instead of preprocessing",
    )
    image_pattern: str | None = option(
        "--image-pattern",
        type=image_pattern,
        metavar="PATTERN",
        help="template-space images without BIDS names, under bids_dir: "
        "'mri/mwp1{participant_id}_*.nii'",
    )
    image_column: str | None = option(
        "--image-column",
        metavar="COLUMN",
        help="the column of participants.tsv with the path of each template-space image",
    )
    skip_validation: bool = option(
        "--skip-bids-validation",
        default=False,
        action="store_true",
        help="also take files whose names BIDS does not allow",
    )


@dataclass(frozen=True)
class StudyOptions:
    """who is compared (group level)"""

    contrasts: tuple[str, ...] = option(
        "--contrast",
        default=(),
        nargs="+",
        action="extend",
        type=contrast,
        metavar="A:B",
        help="patients A against reference B; pool groups as in AD,pMCI:CN; repeatable",
    )
    outcomes: tuple[str, ...] = option(
        "--outcome",
        default=(),
        nargs="+",
        action="extend",
        metavar="COLUMN",
        help="a numeric column of participants.tsv to predict, in place of a contrast",
    )
    change: tuple[str, str] | None = option(
        "--change",
        nargs=2,
        type=lambda label: label.removeprefix("ses-"),
        metavar=("FIRST", "SECOND"),
        help="analyse each person's change between these sessions, per year if dates are known",
    )
    group_column: str = option(
        "--group-column",
        default="group",
        metavar="COLUMN",
        help="the column of participants.tsv that holds the groups (default: group)",
    )
    covariates: tuple[str, ...] | None = option(
        "--covariates",
        nargs="+",
        action="extend",
        metavar="COLUMN",
        help="columns to regress out, or none (default: age, sex, site or scanner, and for "
        "grey matter head size, where they are known)",
    )
    drop_incomplete: bool = option(
        "--drop-incomplete",
        default=False,
        action="store_true",
        help="leave out and name the people who lack a covariate, instead of stopping",
    )
    participants_file: Path | None = option(
        "--participants-file",
        type=existing_path,
        metavar="FILE",
        help="the table of people (default: participants.tsv in bids_dir)",
    )
    cv_groups: str | None = option(
        "--cv-groups", metavar="COLUMN", help="keep each site or family within one fold"
    )
    truth: Path | None = option(
        "--truth",
        type=existing_path,
        metavar="DIR",
        help="score focus results against each patient's label-SOZ mask in this derivative",
    )


@dataclass(frozen=True)
class AnalysisOptions:
    """all analyses"""

    fwhm_mm: float | None = option(
        "--fwhm",
        type=number(float, 0, 30),
        metavar="MM",
        help="the one smoothing to use (default: 4 and 12 for regions; 12 and 24 for "
        "deviations; 6 for focus)",
    )
    atlas: Path | None = option(
        "--atlas",
        type=existing_path,
        metavar="FILE",
        help="label image for region names, with a TSV of index and name beside it "
        "(default: IXI40, which covers the whole brain)",
    )
    seed: int = option(
        "--random-seed",
        default=0,
        type=number(int, 0, 2**31 - 1),
        metavar="N",
        help="seed of every random step (default: 0)",
    )


@dataclass(frozen=True)
class ExecutionOptions:
    """how to run"""

    nprocs: int | None = option(
        "--nprocs",
        "--nthreads",
        "--n-cpus",
        type=number(int, 1),
        metavar="N",
        help="threads in all, those of numerical libraries included; people run as separate "
        "processes, and no result changes (default and limit: the CPUs that this job may use)",
    )
    omp_nthreads: int | None = option(
        "--omp-nthreads",
        type=number(int, 1),
        metavar="N",
        help="threads for one step (default: --nprocs shared among the jobs)",
    )
    mem_mb: int | None = option(
        "--mem-mb",
        "--mem",
        type=megabytes,
        metavar="SIZE",
        help="memory to stay within: MB, or 8G; fewer steps then run at once, a cohort's matrix "
        "stays on the disk, and a scan that cannot fit is refused at the start",
    )
    work_dir: Path | None = option(
        "--work-dir",
        "-w",
        type=path,
        metavar="DIR",
        help="keep intermediate files here, so that a stopped run resumes, and a changed setting "
        "redoes only the steps that it affects (default: a folder in TMPDIR, which is removed)",
    )
    plugin_file: Path | None = option(
        "--use-plugin",
        type=existing_path,
        metavar="FILE",
        help="YAML with a Nipype plugin and its plugin_args",
    )
    dry_run: bool = option(
        "--dry-run",
        default=False,
        action="store_true",
        help="check the inputs, and list what would be analysed",
    )
    reports_only: bool = option(
        "--reports-only", default=False, action="store_true", help="rebuild the reports alone"
    )
    verbosity: int = option(
        "--verbose", "-v", default=0, action="count", help="show Nipype's log; twice for more"
    )

    @property
    def n_threads(self) -> int:
        """`--nprocs`, held to the CPUs that this process may use."""
        available = available_cpus()
        return min(self.nprocs or available, available)
