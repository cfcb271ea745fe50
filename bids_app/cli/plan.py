"""What a command will analyse, found and checked before any work starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from bids_app.engine import terminal
from bids_app.engine.plugins import read_plugin_file
from bids_app.inputs.checks import check_scans
from bids_app.inputs.discovery import Finder
from bids_app.inputs.scan import Scan
from bids_app.inputs.tracers import of_tracers
from bids_app.inputs.unused import note_unused
from bids_app.options.settings import Settings
from bids_app.study.comparison import Comparison, by_question, joint_of
from bids_app.study.planning import plan_comparisons, with_acquisition
from neurofoci.errors import InputError, MissingInputError, UsageError, together
from neurofoci.imaging.nifti import read_header
from neurofoci.imaging.reference_regions import REFERENCE_REGIONS
from neurofoci.tables import is_annex_pointer

if TYPE_CHECKING:
    from bids_app.deviations.planning import Assessing


@dataclass(frozen=True)
class Plan:
    """`scans` are all that are sound, and `faults` says what is wrong with each other one."""

    scans: list[Scan]
    comparisons: list[Comparison]
    faults: dict[Scan, InputError]
    onset_zones: dict[str, Path] | None = None
    deviations: "Sequence[Assessing]" = ()

    @property
    def runs(self) -> list[Scan]:
        return [scan for scan in self.scans if scan.modality == "bold"]

    @property
    def unclaimed(self) -> list[Scan]:
        """The scans that neither regions nor deviations takes to the template itself."""
        return self.runs if self.comparisons or self.deviations else self.scans

    @property
    def participant_ids(self) -> set[str]:
        rejected = [scan for assessing in self.deviations for scan in assessing.rejected]
        return {scan.participant_id for scan in [*self.scans, *rejected]}

    @cached_property
    def unfetched(self) -> set[Scan]:
        """The scans that lack the content of a file, as in a DataLad clone."""
        return {
            scan
            for scan, fault in self.faults.items()
            if isinstance(fault, MissingInputError) or _is_placeholder(scan.path)
        }


def _is_placeholder(path: Path) -> bool:
    """A dangling link, an empty file, or the pointer of an unlocked DataLad clone."""
    return not (path.is_file() and path.stat().st_size) or is_annex_pointer(path)


def make_plan(settings: Settings) -> Plan:
    finder = Finder(settings)
    modalities = _modalities(finder, settings)
    anatomical = [name for name in modalities if name != "bold"]
    is_group = settings.analysis_level == "group"
    if settings.regions.reference_region and "pet" not in modalities:
        raise UsageError("--reference-region scales PET alone. Add --modality pet, or drop it.")
    deviations = _plan_deviations(anatomical, finder, settings)
    is_regions = is_group and anatomical and (_asks_regions(settings) or not deviations)
    comparisons = plan_comparisons(anatomical, finder, settings) if is_regions else []
    comparisons = [_without_rejected(comparison, finder) for comparison in comparisons]
    found = [scan for comparison in comparisons for scan in comparison.scans]
    found += [scan for assessing in deviations for scan in assessing.scans]
    for modality in modalities:
        if modality == "bold" or not (is_group or deviations):
            tracers = settings.inputs.tracers if modality == "pet" else ()
            found += of_tracers(finder.scans(modality), finder, tracers)
    window_min, n_dummy = settings.preprocessing.pet_window_min, settings.focus.dummy_scans or 0
    sound, faults = check_scans(
        found, lambda scan: finder.with_field_map(finder.with_metadata(scan)), window_min, n_dummy
    )
    has_field_maps = "fieldmaps" not in settings.preprocessing.ignore
    note_unused([*sound.values(), *faults], with_field_maps=has_field_maps and not faults)
    faults |= {scan: InputError(why) for scan in sound if (why := finder.rejection(scan))}
    comparisons = [comparison.with_scans(sound, {}) for comparison in comparisons]
    if comparisons and not any(scan.modality != "bold" for scan in faults):
        comparisons = [with_acquisition(comparison, finder, settings) for comparison in comparisons]
    return Plan(
        [sound[scan] for scan in sound if scan not in faults],
        comparisons,
        faults,
        _onset_zones(found, settings),
        [assessing.described(sound, faults, settings) for assessing in deviations],
    )


def _plan_deviations(
    modalities: list[str], finder: Finder, settings: Settings
) -> "list[Assessing]":
    if not settings.deviations.is_asked:
        return []
    from bids_app.deviations.planning import plan_deviations

    return plan_deviations(modalities, finder, settings)


def check_plan(plan: Plan, settings: Settings) -> None:
    """Stop now if a group's result would suffer, something is missing, or nothing is left.

    A dry run stops as a real one would, except for content that DataLad has yet to fetch.
    """
    excused = plan.unfetched if settings.execution.dry_run else set()
    faults = {scan: fault for scan, fault in plan.faults.items() if scan not in excused}
    spoils_cohort = plan.comparisons and any(scan.modality != "bold" for scan in faults)
    spoils_norms = any(assessing.needs(faults) for assessing in plan.deviations)
    if spoils_cohort or spoils_norms or (faults and not (plan.scans or excused)):
        raise together(faults.values())
    _check_named_files(settings)
    if plan.comparisons:
        from bids_app.regions.checks import check_comparison

        joint = map(joint_of, by_question(plan.comparisons)) if settings.regions.joint else ()
        for comparison in [*plan.comparisons, *joint]:
            check_comparison(comparison, settings)
    if plan.deviations:
        from bids_app.deviations.planning import check_assessing

        for assessing in plan.deviations:
            check_assessing(assessing, settings)
    if plan.runs:
        from bids_app.focus.backends import check_backends

        check_backends(plan.runs, settings)
    for fault in faults.values():
        terminal.note(f"Skipped: {fault}")


def _check_named_files(settings: Settings) -> None:
    """Steps read these only after preprocessing, which may take hours."""
    for path in (settings.regions.analysis_mask, settings.regions.reference_region):
        if path and path not in REFERENCE_REGIONS:
            read_header(path)
    if settings.execution.plugin_file:
        read_plugin_file(settings.execution)
    if settings.analysis.atlas:
        from neurofoci.imaging.atlas import load_atlas

        load_atlas(settings.analysis.atlas)


def _without_rejected(comparison: Comparison, finder: Finder) -> Comparison:
    return comparison.with_scans(
        {}, {s: why for s in comparison.scans if (why := finder.rejection(s))}
    )


def _onset_zones(scans: list[Scan], settings: Settings) -> dict[str, Path] | None:
    if not settings.study.truth:
        return None
    from bids_app.focus.results.onset_zones import find_zones

    if not (people := {scan.participant_id for scan in scans if scan.modality == "bold"}):
        raise UsageError("--truth scores the focus analysis. Add --modality bold.")
    return find_zones(settings.study.truth, people)


def _asks_regions(settings: Settings) -> bool:
    study = settings.study
    return bool(study.contrasts or study.outcomes or study.change or settings.regions.joint)


def _modalities(finder: Finder, settings: Settings) -> list[str]:
    inputs, study = settings.inputs, settings.study
    asked = list(dict.fromkeys(inputs.modalities))
    is_foreign = inputs.image_pattern or inputs.image_column
    is_regions, is_deviations = _asks_regions(settings), settings.deviations.is_asked
    needs_group = is_regions or study.truth or (is_foreign and not is_deviations)
    if settings.analysis_level != "group" and needs_group:
        raise UsageError(
            "--contrast, --outcome, --change, --joint, --truth, --image-pattern and --image-column "
            "belong to the group level. Write group instead of participant."
        )
    if is_foreign and (len(asked) != 1 or asked == ["bold"]):
        raise UsageError(
            "Say what these images are, with one --modality: GM, T1w, pet or a name such as FA."
        )
    if asked == ["bold"] and is_regions:
        raise UsageError("regions needs a --modality such as GM, T1w or pet; bold is for focus.")
    if asked:
        return asked
    if settings.analysis_level == "group" and (
        is_regions or is_deviations or not finder.has("bold")
    ):
        return finder.anatomical_modalities() or ["GM"]
    return ["bold"]
