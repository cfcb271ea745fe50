"""Raw scans to template-space ones: each T1w and each run's motion first, then the rest."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath

from bids_app.engine import terminal
from bids_app.engine.jobs import Job
from bids_app.engine.runner import Runner
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from bids_app.preprocess import anatomy
from bids_app.preprocess.acceptance import check_accepted
from bids_app.preprocess.bold import bold_job, realignment_job
from bids_app.preprocess.files import sidecar_name
from bids_app.preprocess.pairs import POSITIONS, pair_job
from bids_app.preprocess.pet import pet_job
from neurofoci.bids_files import read_entities
from neurofoci.errors import InputError
from neurofoci.imaging.template import SPACE
from neurofoci.tables import read_json


def preprocess(scans: Iterable[Scan], runner: Runner) -> tuple[dict[Scan, Scan], dict[Scan, str]]:
    """Each raw scan's derivative on the template, or the reason why it has none.

    Every failure is also the runner's.
    """
    settings = runner.settings
    check_accepted(settings)
    t1ws = {scan: _t1w_of(scan) for scan in scans}
    if alone := [scan.path.name for scan, t1w in t1ws.items() if not t1w]:
        terminal.note(
            f"With no T1w, these go to the template by an affine alone: {terminal.listing(alone)}"
        )
    failed = _prepare(t1ws, runner)
    sound = {scan: t1w for scan, t1w in t1ws.items() if scan not in failed}
    done, bad = _run({s: partial(_job, s, t1w, settings) for s, t1w in sound.items()}, runner)
    ready = {s: _published(s, t1ws[s], job, settings.output_dir) for s, job in done.items()}
    return ready, failed | bad


def preprocess_pairs(
    pairs: Sequence[tuple[Scan, Scan]], runner: Runner
) -> tuple[dict[Scan, Scan], dict[Scan, str]]:
    """As `preprocess`, for two sessions of each person. A scan may be in one pair only.

    Raw T1w and GM scans are registered to each other and share one warp, and they fail together.
    Scans that are in a template space already are returned as they are.
    """
    settings, scans = runner.settings, [scan for pair in pairs for scan in pair]
    joint = [pair for pair in pairs if all(_is_t1w(scan) and not scan.space for scan in pair)]
    t1ws = {scan: _as_t1w(scan, scan) for pair in joint for scan in pair}
    ready, failed = preprocess([s for s in scans if not s.space and s not in t1ws], runner)
    ready |= {scan: scan for scan in scans if scan.space}
    failed |= _prepare(t1ws, runner)
    makers = {
        first: partial(pair_job, (t1ws[first], t1ws[second]), first.modality, settings)
        for first, second in joint
        if first not in failed and second not in failed
    }
    done, bad = _run(makers, runner)
    failed |= bad
    for pair in joint:
        for position, scan in zip(POSITIONS, pair, strict=True):
            if job := done.get(pair[0]):
                ready[scan] = _published(scan, None, job, settings.output_dir, f"{position}_file")
            else:
                failed.setdefault(scan, failed.get(pair[0]) or failed[pair[1]])
    return ready, failed


def _prepare(t1ws: Mapping[Scan, Scan | None], runner: Runner) -> dict[Scan, str]:
    """Register each scan's T1w, and realign each run. Returns the scans that cannot go on."""
    settings = runner.settings
    makers = {t1w: partial(anatomy.anatomy_job, t1w, settings) for t1w in t1ws.values() if t1w}
    makers |= {s: partial(realignment_job, s, settings) for s in t1ws if s.modality == "bold"}
    _, bad = _run(makers, runner)
    bad_runs = {scan: bad[scan] for scan in t1ws if scan.modality == "bold" and scan in bad}
    return {scan: bad[t1w] for scan, t1w in t1ws.items() if t1w in bad} | bad_runs


def _is_t1w(scan: Scan) -> bool:
    return scan.kind.raw_suffix == "T1w"


def _t1w_of(scan: Scan) -> Scan | None:
    t1w = scan if _is_t1w(scan) else scan.t1w
    return t1w and _as_t1w(t1w, scan)


def _as_t1w(t1w: Scan, scan: Scan) -> Scan:
    return replace(t1w, modality="T1w", lesion=scan.lesion or t1w.lesion)


def _job(scan: Scan, t1w: Scan | None, settings: Settings) -> Job:
    if scan.modality in ("bold", "pet"):
        return (bold_job if scan.modality == "bold" else pet_job)(scan, t1w, settings)
    make = anatomy.coarse_t1w_job if scan.modality == "T1w" else anatomy.grey_matter_job
    return make(t1w or scan, settings)


def _run(
    makers: Mapping[Scan, Callable[[], Job]], runner: Runner
) -> tuple[dict[Scan, Job], dict[Scan, str]]:
    """The job of each scan that came through it and its quality control, and why others did not."""
    jobs, faults = {}, {}
    for scan, make in makers.items():
        try:
            jobs[scan] = make()
        except InputError as error:
            faults[scan] = error
    crashed = runner.run(jobs.values())
    for scan, job in jobs.items():
        if job not in crashed and (fault := _rejection(scan, job, runner.settings.output_dir)):
            faults[scan] = fault
    runner.failures |= {
        PurePath(scan.stem()).name + f"_{scan.modality}": e for scan, e in faults.items()
    }
    failed = {scan: str(crashed[job]) for scan, job in jobs.items() if job in crashed}
    failed |= {scan: str(fault) for scan, fault in faults.items()}
    return {scan: job for scan, job in jobs.items() if scan not in failed}, failed


def _rejection(scan: Scan, job: Job, output_dir: Path) -> InputError | None:
    if not (name := _names(job).get("metrics_file")):
        return None
    metrics = read_json(output_dir / name)
    finding = f"its registration to the {metrics['target']} {metrics['fault']}"
    if metrics["passed"] and (lesion_ml := metrics.get("found_lesion_ml")):
        terminal.note(
            f"{scan.path.name} shows a lesion of about {lesion_ml:.0f} mL. It is kept out of the "
            "warp and counts as no grey matter. Check its outline in the report."
        )
    if metrics["overruled"]:
        terminal.note(f"{scan.path.name} is accepted as you asked, although {finding}.")
    if metrics["passed"]:
        return None
    return InputError(
        f"{scan.path.name} failed quality control and is left out: {finding}. Check that it shows "
        "this person's head, of the kind its name says, and that its header has the right axes "
        "and voxel sizes. If the report's pictures show that it is aligned, add "
        f"--accept-registration {terminal.command(scan.path.name)}."
    )


def _names(job: Job) -> dict[str, str]:
    return {output: name for name, (_, output) in job.outputs.items()}


def _published(
    scan: Scan, t1w: Scan | None, job: Job, output_dir: Path, output: str = "out_file"
) -> Scan:
    names = _names(job)
    return replace(
        _derivative(names[output], scan.modality, output_dir),
        space=SPACE,
        metadata=job.sidecars[sidecar_name(names[output])],
        mask=output_dir / names["mask_file"],
        confounds=output_dir / names["confounds_file"] if scan.modality == "bold" else None,
        t1w=t1w and _derivative(anatomy.anatomy_names(t1w)["t1w_file"], "T1w", output_dir),
        lesion=scan.lesion,
        to_t1w=output_dir / anatomy.to_t1w_name(t1w) if t1w else None,
    )


def _derivative(name: str, modality: str, output_dir: Path) -> Scan:
    return Scan(output_dir / name, modality, read_entities(name), uri=f"bids::{name}")
