"""Head size as a covariate, where the table has none and preprocessing or CAT12 has measured it."""

from neurofoci.cohort.acquisition.scan_record import ScanRecord
from neurofoci.cohort.acquisition.steps import needs_head_size
from neurofoci.cohort.people.enrolment import Choices
from neurofoci.cohort.people.roles import HEAD_SIZE, role_of
from neurofoci.cohort.sample import SampleT
from neurofoci.errors import InputError
from neurofoci.wording import listing


def with_head_size(sample: SampleT, choices: Choices) -> SampleT:
    measured = [member.scan for member in sample.members if _head_size_ml(member.scan)]
    known_roles = set(map(role_of, [*sample.covariate_names, sample.outcome_column]))
    if not measured or HEAD_SIZE in known_roles or not needs_head_size(measured[0]):
        return sample
    if choices.is_exact:
        return sample.leaving_in(HEAD_SIZE)
    lacking = [member.participant_id for member in sample.members if not _head_size_ml(member.scan)]
    if lacking and not choices.drop_incomplete:
        raise InputError(
            f"The head size is known for {len(measured)} people, but not for {listing(lacking)}. "
            "Restore their cat_*.xml report or sidecar, add a TIV column, choose other "
            "--covariates, or leave these people out with --drop-incomplete."
        )
    sample = sample.without(dict.fromkeys(lacking, "no value for head size"))
    sizes_ml = [_head_size_ml(scan) for scan in measured]
    return sample.with_covariate(HEAD_SIZE, sizes_ml, _source_note(measured))


def _source_note(scans: list[ScanRecord]) -> str:
    sources = {scan.metadata.get("HeadSizeSource", "skull") for scan in scans}
    if "brain mask" in sources:
        return (
            "Some T1w scans have no skull, so head size was taken from the brain's outline. "
            "That shrinks with atrophy; give a TIV column if you have one."
        )
    if "CAT12" in sources:
        return "Head size is the TIV in CAT12's reports."
    return "Head size was measured from each T1w."


def _head_size_ml(scan: ScanRecord) -> float:
    """0 if it is unknown."""
    size = scan.metadata.get("HeadSize")
    return float(size) if isinstance(size, int | float) and size > 0 else 0.0
