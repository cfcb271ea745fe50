"""Which scans a command works on. docs/inputs.md states the rules."""

from dataclasses import replace
from typing import Any

from bids_app.inputs import absence, variants
from bids_app.inputs.catalogue import Catalogue
from bids_app.inputs.companions import with_companions, with_raw_sidecar
from bids_app.inputs.field_maps import with_field_map
from bids_app.inputs.names import natural_order
from bids_app.inputs.pipelines import with_own_records
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from neurofoci.cohort.acquisition.scan_record import UNSTATED_SPACE
from neurofoci.kinds import KINDS, LESION, kind_named
from neurofoci.tables import read_json


class Finder:
    """Finds scans in bids_dir and in any --derivatives."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._options = settings, settings.inputs
        self._catalogue = Catalogue(settings)
        self._ready: dict[str, list[Scan]] = {}

    def anatomical_modalities(self) -> list[str]:
        """What a contrast is run on by default: the template-space images, or else the raw, or
        else the lesion maps."""
        kinds = [kind for kind in KINDS.values() if kind.name != "bold"]
        if ready := [kind.name for kind in kinds if self._in_template(kind.name)]:
            return ready
        as_scanned = [kind.name for kind in kinds if kind.raw_suffix == kind.suffix]
        if raw := [name for name in as_scanned if self._raw(name)]:
            return raw
        return [LESION.name] if self._in_template(LESION.name) else []

    def has(self, modality: str) -> bool:
        """Also where fMRIPrep left only its transforms, so that the message is about those."""
        return bool(self._catalogue.selected(modality)) or absence.has_only_transforms(
            self._catalogue, modality
        )

    def scans(self, modality: str) -> list[Scan]:
        """Every scan of a modality, with its companions but before `check_scans`.

        Template-space scans win over raw ones: run by run for BOLD, and for a whole cohort
        otherwise, since two pipelines in one cohort would differ more than its groups do.
        """
        ready, others = self._in_template(modality), list(self._options.modalities)
        done = {variants.acquisition(scan) for scan in ready}
        raw = [] if ready and modality != "bold" else self._raw(modality)
        scans = [*ready, *(scan for scan in raw if variants.acquisition(scan) not in done)]
        if not others and modality != "bold":
            others = self.anatomical_modalities()
        absence.check_derivatives(self._catalogue, modality, scans, others)
        if not scans:
            raise absence.nothing_found(self._catalogue, modality)
        absence.note_unheeded(self._catalogue, modality, scans)
        scans = variants.one_per_run(variants.without_copies(scans))
        return sorted(self._with_companions(scans), key=lambda scan: natural_order(scan.stem()))

    def with_metadata(self, scan: Scan) -> Scan:
        dataset = self._catalogue.dataset_of(scan)
        if scan.space == UNSTATED_SPACE:
            scan = with_own_records(scan)
        if not (scan.uri and scan.path.name.startswith("sub-")):
            return scan
        described = replace(
            scan,
            metadata=scan.metadata | dataset.metadata(scan.path),
            echoes=tuple(map(self.with_metadata, scan.echoes)),
        )
        return with_raw_sidecar(described, dataset)

    def with_field_map(self, scan: Scan) -> Scan:
        """A raw run that has its metadata gets its field map. Any other scan stays as it is."""
        is_ignored = "fieldmaps" in self._settings.preprocessing.ignore
        if scan.space or scan.modality != "bold" or is_ignored:
            return scan
        return with_field_map(scan, self._catalogue.dataset_of(scan))

    def raw_metadata(self, scan: Scan) -> dict[str, Any]:
        """For a derivative, the sidecars of its raw scan and the program that made it."""
        dataset = self._catalogue.dataset_of(scan)
        program = {"Pipeline": dataset.made_by} if scan.space and dataset.made_by else {}
        return dataset.raw_metadata(scan) | program

    def why_unused(self, modality: str) -> dict[str, str]:
        """A reason for each person who has some image of this kind, should `scans` lack it."""
        return absence.why_unused(self._catalogue, modality, self._in_template(modality))

    def rejection(self, scan: Scan) -> str | None:
        """Why our own quality control rejected this scan, if an earlier output is the input."""
        steps = ("registration", "coarse") if scan.modality == "T1w" else ("registration",)
        for desc in steps if scan.space else ():
            entities = scan.entities | {"desc": desc}
            for path in self._catalogue.main.companions.matching(
                scan.path.parent, r"_metrics\.json$", entities
            ):
                if (metrics := read_json(path)).get("passed") is False:
                    return f"{scan.path.name} failed quality control: it {metrics['fault']}."
        return None

    def _raw(self, modality: str) -> list[Scan]:
        catalogue, source = self._catalogue, kind_named(modality).raw_suffix
        if not source or (self._options.space and self._in_template(modality)):
            return []
        scans = [replace(scan, modality=modality) for scan in catalogue.selected(source)]
        return [scan for scan in scans if catalogue.is_raw(scan) and catalogue.filters.passes(scan)]

    def _in_template(self, modality: str) -> list[Scan]:
        if modality not in self._ready:
            self._ready[modality] = self._choose_template(modality)
        return self._ready[modality]

    def _choose_template(self, modality: str) -> list[Scan]:
        scans = [s for s in self._catalogue.selected(modality) if s.space or "space" in s.entities]
        if self._catalogue.is_named_by_user:
            return scans
        if modality != "bold":
            scans = self._derivatives_first(scans)
        elif not self._catalogue.filters.names(modality, "desc"):
            scans = [scan for scan in scans if scan.entities.get("desc", "preproc") == "preproc"]
        return variants.in_one_template(scans, modality, self._options.space)

    def _derivatives_first(self, scans: list[Scan]) -> list[Scan]:
        """Where --derivatives has another version of bids_dir's visits, that one is wanted."""
        in_main = set(
            self._catalogue.within(self._catalogue.main, scans[0].modality) if scans else ()
        )
        given = [scan for scan in scans if scan not in in_main]
        redone = {variants.visit(scan) for scan in given if variants.is_in_template(scan)}
        people = {person for person, _ in redone}  # sMRIPrep's anatomy may name no session
        overlaps = any(
            variants.visit(s) in redone or ("ses" not in s.entities and s.participant_id in people)
            for s in in_main.intersection(scans)
        )
        return given if overlaps else scans

    def _with_companions(self, scans: list[Scan]) -> list[Scan]:
        catalogue = self._catalogue
        shows_anatomy = scans[0].space and self._settings.deviations.is_asked
        t1ws = catalogue.all("T1w") if scans[0].modality in ("bold", "pet") or shows_anatomy else []
        t1ws = [s for s in t1ws if s not in catalogue.misnamed and catalogue.filters.passes(s)]

        def owner(scan: Scan) -> tuple[str, str]:
            return catalogue.dataset_of(scan).name, scan.participant_id

        anatomy = {owner(group[0]): group for group in variants.grouped(t1ws, owner)}
        return [
            scan
            if scan.space == UNSTATED_SPACE
            else with_companions(
                scan,
                catalogue.dataset_of(scan),
                variants.without_uncorrected(anatomy.get(owner(scan), [])),
            )
            for scan in scans
        ]
