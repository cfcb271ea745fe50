"""`--dry-run`: what would be analysed, and about how much memory it needs."""

from pathlib import Path

from bids_app.cli.memory import scan_gb
from bids_app.cli.plan import Plan
from bids_app.deviations.memory import norms_gb
from bids_app.deviations.planning import Assessing
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from bids_app.regions.experiment import regions_gb
from bids_app.study.comparison import Comparison
from neurofoci.wording import counted


def describe_plan(plan: Plan, settings: Settings) -> str:
    lines = []
    compared = {scan for comparison in plan.comparisons for scan in comparison.scans}
    for scan in sorted({*plan.scans, *plan.faults} - compared, key=Scan.stem):
        needed_gb = 0 if scan in plan.faults else scan_gb(scan, settings)
        memory = f", about {needed_gb:.1f} GB" if needed_gb else ""
        lines += [f"{_describe_scan(scan, plan)}{memory}", *_describe_companions(scan)]
    for comparison in plan.comparisons:
        lines += _describe_comparison(comparison, plan, settings)
    for assessing in plan.deviations:
        lines += _describe_assessing(assessing, plan, settings)
    if plan.unfetched:
        lines.append("A real run needs the missing content. In a DataLad clone, use `datalad get`.")
    return "\n".join([*lines, f"Nothing was written to {settings.output_dir}."])


def _describe_scan(scan: Scan, plan: Plan) -> str:
    text = f"{scan.path}: {scan.modality}, {scan.space or 'to be preprocessed'}"
    if scan in plan.unfetched:
        return f"{text}, content missing"
    return f"{text}, faulty" if scan in plan.faults else text


def _describe_companions(scan: Scan) -> list[str]:
    files = {"mask": scan.mask, "confounds": scan.confounds, "lesion": scan.lesion}
    files |= {"T1w": scan.t1w.path if scan.t1w else None}
    files |= {f"echo {echo.entities['echo']}": echo.path for echo in scan.echoes}
    files |= {f"field map {n}": Path(image.path) for n, image in enumerate(scan.field_map, 1)}
    return [f"  {role}: {path.name}" for role, path in files.items() if path]


def _describe_assessing(assessing: Assessing, plan: Plan, settings: Settings) -> list[str]:
    title = f"{assessing.modality}: {counted(len(assessing.scans), 'scan')} against "
    left_out = assessing.unassessed
    if not (controls := assessing.controls):
        title += f"the norms in {assessing.norms_file}"
    else:
        covariates = ", ".join(controls.covariate_names) or "none"
        title += f"{controls.reference} (n = {len(controls.members)}); covariates: {covariates}"
        left_out = controls.excluded | left_out
        if controls.members and not assessing.needs(plan.faults):
            title += f"; about {norms_gb(controls.scans[0], settings):.1f} GB"
    return [
        title,
        *(f"  left out: {person}: {reason}" for person, reason in left_out.items()),
        *(f"  note: {note}" for note in (controls.notes if controls else ())),
    ]


def _describe_comparison(comparison: Comparison, plan: Plan, settings: Settings) -> list[str]:
    members = comparison.members
    sizes = " against ".join(f"{name} (n = {n})" for name, n in comparison.group_sizes.items())
    if comparison.outcome_column:
        sizes = f"{comparison.outcome_column} (n = {len(members)})"
    covariates = ", ".join(members[0].covariates if members else []) or "none"
    title = f"{comparison.modality}: {sizes}; covariates: {covariates}"
    if members and not any(member.scan in plan.faults for member in members):
        needs = [regions_gb(comparison, settings), *(scan_gb(m.scan, settings) for m in members)]
        title += f"; about {max(needs):.1f} GB"
    return [
        title,
        *(
            f"  {m.group or m.value}: {_describe_scan(scan, plan)}"
            for m in members
            for scan in m.scans
        ),
        *(f"  left out: {person}: {reason}" for person, reason in comparison.excluded.items()),
        *(f"  note: {note}" for note in comparison.notes),
    ]
