"""What the new people's table says of the outcome that a model predicts."""

from typing import Any

from bids_app.engine import terminal
from bids_app.study.planning import Study
from neurofoci.cohort.people.enrolment import read_outcome
from neurofoci.cohort.people.table import level_key
from neurofoci.errors import UsageError
from neurofoci.regions.question import Question


def known_outcomes(question: Question, study: Study) -> dict[str, Any]:
    """Each person's number, or whether they are a patient, where the table has that."""
    try:
        return _groups(question, study) if question.has_groups else _numbers(question, study)
    except UsageError:  # there is no such column, and new people need none
        return {}


def _numbers(question: Question, study: Study) -> dict[str, float]:
    people = [person for person in study.table.ids if person in study.scans]
    if not study.table.has_values(people, question.outcome):
        return {}
    values, notes = read_outcome(study.table, people, question.outcome)
    for note in notes:
        terminal.note(note)
    return values


def _groups(question: Question, study: Study) -> dict[str, bool]:
    groups = study.groups
    is_patient = dict.fromkeys(groups.levels(question.patients), True)
    is_patient |= dict.fromkeys(groups.levels(question.reference), False)
    keys = {person: level_key(group) for person, group in groups.of_person.items() if group}
    if others := sorted({groups.spellings[key] for key in keys.values() if key not in is_patient}):
        terminal.note(
            f"The model compares {question.patients} with {question.reference}, so people in "
            f"{terminal.listing(others)} are scored but count in no measure."
        )
    return {person: is_patient[key] for person, key in keys.items() if key in is_patient}
