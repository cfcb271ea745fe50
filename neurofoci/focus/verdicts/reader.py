"""Which of a reader's verdicts differ from what the method would do anyway."""

from collections.abc import Collection, Mapping, Sequence

from neurofoci.focus.selection.decided_run import DecidedRun
from neurofoci.focus.verdicts.spread import sources_in

FURTHER = "also a focus"


def shown_verdicts(runs: Sequence[DecidedRun]) -> list[dict[int, str]]:
    """The classes of each of a person's runs, as a reader sees them.

    A signal is `FURTHER` if it counts towards a focus, of the run or of the person, other than the
    one that the run's selected component shows.
    """
    of_person, shown = sources_in(runs)[0], []
    for index, run in enumerate(runs):
        table, of_run = run.table, sources_in([run])[0] if len(runs) > 1 else []
        verdicts = dict(zip(table["component"], table["classification"], strict=True))
        for sources, position in [(of_run, 0), (of_person, index)]:
            for place in (source.place for source in sources):
                members = place.members[place.members["run"] == position]
                if "focus" not in set(members["classification"]):
                    verdicts |= dict.fromkeys(members["component"], FURTHER)
        selected = table["component"][table["classification"] == "focus"]
        shown.append(verdicts | dict.fromkeys(selected, "focus"))
    return shown


def real_overrides(
    runs: Sequence[DecidedRun], index: int, verdicts: Mapping[int, str], firm: Collection[int] = ()
) -> dict[int, str]:
    """Those `verdicts` on one of a person's runs that change something, and the `firm` ones.

    One that repeats the automatic class stays only where it is needed: `signal` to keep a
    component from counting towards a focus, and `focus` to make a weak one hold for the person.
    """
    automatic = runs[index].table.set_index("component")["automatic_classification"]
    kept = {
        number: verdict
        for number, verdict in verdicts.items()
        if number in firm or verdict != automatic[number]
    }
    while len(kept) < len(verdicts):
        tried = [*runs[:index], runs[index].with_overrides(kept), *runs[index + 1 :]]
        shown = shown_verdicts(tried)[index]
        held = {
            number
            for source in sources_in(tried)[0]
            for number in source.place.components_in(index)
        }
        needed = {
            number: verdict
            for number, verdict in verdicts.items()
            if verdict != shown[number] or (verdict == "focus" and number not in held)
        }
        if needed.keys() <= kept.keys():
            break
        kept |= needed
    return kept
