"""A reader's stored verdicts, and which of them hold for a decomposition.

A run is known by its time courses and not by its name, so verdicts outlive a new name, another
resolution and another ICA.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd

from neurofoci import migrations
from neurofoci.focus.decomposition.matching import acquisitions
from neurofoci.focus.files import read_decomposition, read_mixing
from neurofoci.focus.maps import Z_THRESHOLD
from neurofoci.tables import read_own_table

# Correlations in time. A component that ICA splits or merges gives about 0.7 with each part.
_SAME, _RIVAL = 0.9, 0.8
_FEWEST_COURSES = 5  # to know an acquisition by: a task gives one or two alike in all its runs
_RESET = "automatic"  # as the only row of a decomposition: the reader went back to that

Classes = dict[int, str]
"""`artefact`, `signal` or `focus`, by component number."""


@dataclass(frozen=True)
class ReaderVerdicts:
    """`confirmations` only repeated the method's verdicts when they were given."""

    overrides: Classes = field(default_factory=dict)
    confirmations: Classes = field(default_factory=dict)

    @property
    def classes(self) -> Classes:
        return self.confirmations | self.overrides


@dataclass(frozen=True, eq=False)
class Decomposition:
    """`courses` has a column for each component number, and a row for each volume of the input."""

    run: str
    id: str
    courses: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Review:
    """All that a reader said of one decomposition. Without `verdicts`, they took everything back.

    `source` is a checksum of the run's image, and `saved` a time in UTC. Both are empty in the
    reviews of releases up to 0.2.0, which also kept only some of the time courses.
    """

    of: Decomposition
    verdicts: ReaderVerdicts | None
    source: str = ""
    saved: str = ""


@dataclass(frozen=True)
class Recalled:
    """`n_lost` counts the verdicts of the last review that match no component clearly."""

    verdicts: ReaderVerdicts
    is_carried: bool = False
    n_lost: int = 0


def decomposition_id(mixing_file: str | Path) -> str:
    """The letter keeps a spreadsheet from taking it for a number."""
    return "x" + sha256(Path(mixing_file).read_bytes()).hexdigest()[:11]


def read_time_courses(run: str, mixing_file: str | Path, record_file: str | Path) -> Decomposition:
    mixing = read_mixing(mixing_file)
    volumes = read_decomposition(record_file)["n_dummy"] + np.arange(len(mixing))
    courses = pd.DataFrame(mixing.round(3), volumes, range(1, mixing.shape[1] + 1))
    return Decomposition(run, decomposition_id(mixing_file), courses)


def read_labels(labels_file: Path) -> pd.DataFrame:
    return migrations.reader_labels(read_own_table(labels_file, text=["source", "saved"]))


def read_reviews(labels_file: Path) -> list[Review]:
    """From desc-reader_labels.tsv, and desc-reader_timeseries.tsv beside it."""
    table = read_labels(labels_file)
    courses = pd.DataFrame()
    path = labels_file.with_name(labels_file.name.replace("_labels.tsv", "_timeseries.tsv"))
    if path.exists():
        courses = read_own_table(path).set_index("volume")
    return [_review(rows, courses) for _, rows in table.groupby("decomposition", sort=False)]


def review_tables(reviews: Sequence[Review]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The content of the two files that `read_reviews` reads."""
    labels = pd.concat(map(_rows, reviews))
    courses = pd.concat([r.of.courses.add_prefix(f"{r.of.id}_") for r in reviews], axis="columns")
    return labels, courses.sort_index().rename_axis("volume").reset_index()


def reviews_of(present: Decomposition, reviews: Iterable[Review]) -> list[Review]:
    """Those of the same acquisition, the latest last.

    Before them come any others of the run's name: heavy reprocessing can hide an acquisition.
    """
    in_order = sorted(reviews, key=lambda review: review.saved)
    same = [review for review in in_order if _is_same_acquisition(review.of, present)]
    named = [review for review in in_order if review.of.run == present.run and review not in same]
    return named + same


def recall(present: Decomposition, peaks: pd.Series, reviews: Iterable[Review]) -> Recalled:
    """The verdicts on this very decomposition, or else those on components that clearly match.

    `peaks` has each component's highest z, by its number.
    """
    reviews = reviews_of(present, reviews)
    if own := [review for review in reviews if review.of.id == present.id]:
        return Recalled(own[-1].verdicts or ReaderVerdicts())
    classes, confirmed, n_lost = Classes(), dict[int, bool](), 0
    for review, number in _standing_verdicts(reviews):
        verdicts = review.verdicts or ReaderVerdicts()
        verdict = verdicts.classes[number]
        match = _match(review.of.courses.get(number), present.courses)
        if not match or (verdict == "focus" and peaks[match] <= Z_THRESHOLD):
            n_lost += review is reviews[-1]
            continue
        if verdict == "focus":
            classes = {other: kept for other, kept in classes.items() if kept != "focus"}
        classes[match], confirmed[match] = verdict, number in verdicts.confirmations
    overrides = {number: kept for number, kept in classes.items() if not confirmed[number]}
    confirmations = {number: kept for number, kept in classes.items() if confirmed[number]}
    return Recalled(ReaderVerdicts(overrides, confirmations), bool(classes), n_lost)


def _standing_verdicts(reviews: list[Review]) -> list[tuple[Review, int]]:
    """A later review has the last word on every component that it saw."""
    standing: list[tuple[Review, int]] = []
    for review in reviews:
        if review.verdicts is None:
            standing = []
            continue
        standing = [
            (earlier, number)
            for earlier, number in standing
            if not _match(earlier.of.courses.get(number), review.of.courses)
        ]
        standing += [(review, number) for number in sorted(review.verdicts.classes)]
    return standing


def _is_same_acquisition(reviewed: Decomposition, present: Decomposition) -> bool:
    if reviewed.id == present.id:
        return True
    mixings = [reviewed.courses.to_numpy(), present.courses.to_numpy()]
    has_enough = min(mixing.shape[1] for mixing in mixings) >= _FEWEST_COURSES
    return has_enough and acquisitions(mixings) == [0, 0]


def _match(course: pd.Series | None, courses: pd.DataFrame) -> int | None:
    if course is None or courses.empty:
        return None
    if len(course.index.intersection(courses.index)) < len(courses) / 2:
        return None
    correlations = courses.corrwith(course).abs().sort_values(ascending=False)
    is_clear = correlations.iloc[0] >= _SAME and (correlations.iloc[1:] < _RIVAL).all()
    return int(correlations.index[0]) if is_clear else None


def _review(rows: pd.DataFrame, all_courses: pd.DataFrame) -> Review:
    first = rows.iloc[0]
    prefix = f"{first['decomposition']}_"
    courses = all_courses.filter(like=prefix).dropna()
    courses = courses.rename(columns=lambda name: int(name.removeprefix(prefix)))
    verdicts = ReaderVerdicts()
    for _, row in rows.dropna(subset="component").iterrows():
        kind = verdicts.confirmations if row["confirms"] else verdicts.overrides
        kind[int(row["component"])] = row["classification"]
    reviewed = Decomposition(first["run"], first["decomposition"], courses)
    is_reset = first["classification"] == _RESET
    return Review(reviewed, None if is_reset else verdicts, first["source"], first["saved"])


def _rows(review: Review) -> pd.DataFrame:
    """A review without a verdict has one row without a component."""
    verdicts = review.verdicts or ReaderVerdicts()
    nothing = [(None, None if review.verdicts else _RESET)]
    pairs: Sequence[object] = sorted(verdicts.classes.items()) or nothing
    table = pd.DataFrame(pairs, columns=["component", "classification"])
    return table.astype({"component": "Int64"}).assign(
        run=review.of.run,
        decomposition=review.of.id,
        confirms=table["component"].isin(list(verdicts.confirmations)),
        source=review.source or None,
        saved=review.saved or None,
    )
