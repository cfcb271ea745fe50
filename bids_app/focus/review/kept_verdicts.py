"""A reader's verdicts, kept beside a run's results for every decomposition that they reviewed."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from bids_app.engine.publishing import publish
from bids_app.focus.results import files
from bids_app.focus.results.runs import RunResult
from neurofoci.focus.verdicts.reviews import (
    Decomposition,
    ReaderVerdicts,
    Recalled,
    Review,
    read_labels,
    read_reviews,
    read_time_courses,
    recall,
    review_tables,
    reviews_of,
)
from neurofoci.tables import read_json, read_own_table


@dataclass(frozen=True)
class Relabelling:
    """All of a reader's verdicts on one run; None to go back to the automatic ones."""

    result: RunResult
    verdicts: ReaderVerdicts | None


class KeptVerdicts:
    """All reviews in an output folder. They stay where they were saved when a run is renamed."""

    def __init__(self, output_dir: Path) -> None:
        self._output_dir = output_dir

    def label_files(self, participant_id: str, source: str) -> list[Path]:
        """The person's, and those of an image that was reviewed under another person's name."""
        return sorted({*self._files_of(participant_id), *self._by_source.get(source, [])})

    def recall(self, result: RunResult) -> Recalled:
        if not (reviews := self._candidates(result)):
            return Recalled(ReaderVerdicts())
        peaks = read_own_table(result.path(files.FEATURES)).set_index("component")["peak_value"]
        return recall(_decomposition(result), peaks, reviews)

    def is_reviewed(self, result: RunResult) -> bool:
        """Whether a reader went through this very decomposition, even if they changed nothing."""
        own = [r for r in self._candidates(result) if r.of.id == result.decomposition_id]
        return bool(own) and max(own, key=lambda review: review.saved).verdicts is not None

    def keep(self, change: Relabelling) -> None:
        """Save the verdicts in place of the run's on the same decomposition, and of no other."""
        result, present = change.result, _decomposition(change.result)
        kept = [review for review in _saved_at(result) if review.of.id != present.id]
        elsewhere = self._candidates(result, but=result.path(files.READER_LABELS))
        if change.verdicts or reviews_of(present, [*kept, *elsewhere]):
            now = datetime.now(UTC).isoformat(timespec="milliseconds")
            kept.append(Review(present, change.verdicts, _source(result), now))
        self._save(result, kept)

    def complete(self, result: RunResult) -> None:
        """Add what earlier releases did not keep of a review, before a new analysis replaces it."""
        if not (reviews := _saved_at(result)):
            return
        present = _decomposition(result)
        for position, review in enumerate(reviews):
            if review.of.id == present.id and review.of.courses.shape != present.courses.shape:
                reviews[position] = replace(review, of=present, source=_source(result))
                self._save(result, reviews)

    def _candidates(self, result: RunResult, but: Path | None = None) -> list[Review]:
        paths = self.label_files(result.participant_id, _source(result))
        present = [path for path in paths if path != but and path.exists()]
        return [review for path in present for review in read_reviews(path)]

    def _files_of(self, participant_id: str) -> list[Path]:
        return list(self._output_dir.glob(f"{participant_id}/**/sub-*_{files.READER_LABELS}"))

    @cached_property
    def _by_source(self) -> dict[str, list[Path]]:
        paths = defaultdict(list)
        for path in self._files_of("sub-*"):
            for source in set(read_labels(path)["source"]) - {""}:
                paths[source].append(path)
        return paths

    def _save(self, result: RunResult, reviews: list[Review]) -> None:
        endings = files.READER_LABELS, files.READER_COURSES
        names = [str(result.path(ending).relative_to(self._output_dir)) for ending in endings]
        if reviews:
            publish(self._output_dir, dict(zip(names, review_tables(reviews), strict=True)))
        else:
            publish(self._output_dir, {}, stale=names)


def _source(result: RunResult) -> str:
    return read_json(result.path(files.SOURCES)).get("SourceChecksum", "")


def _decomposition(result: RunResult) -> Decomposition:
    return read_time_courses(result.name, *map(result.path, [files.MIXING, files.DECOMPOSITION]))


def _saved_at(result: RunResult) -> list[Review]:
    path = result.path(files.READER_LABELS)
    return read_reviews(path) if path.exists() else []
