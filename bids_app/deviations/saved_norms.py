"""The files of --norms, and the options that they settle."""

from dataclasses import replace
from pathlib import Path

from bids_app.options.settings import Settings
from neurofoci.deviations.norms.record import Norms, shared_norms
from neurofoci.errors import UsageError
from neurofoci.imaging.template import SPACE, template_grid
from neurofoci.wording import listing

_VOXEL_RANGE_MM = 1, 4  # what preprocessing can make


def chosen_norms(settings: Settings) -> dict[Path, Norms]:
    """Those for the kinds of map that are asked for; all, if none is."""
    given = {path: shared_norms(path) for path in settings.deviations.norms}
    kinds = [norms.standard.kind.name for norms in given.values()]
    asked = [name for name in settings.inputs.modalities if name != "bold"]
    if lacking := [name for name in asked if name not in kinds]:
        raise UsageError(
            f"There are no norms for {listing(lacking)}: the files of --norms are for "
            f"{listing(dict.fromkeys(kinds))}. Add a file, or correct --modality."
        )
    chosen = {path: n for path, n in given.items() if not asked or n.standard.kind.name in asked}
    _check_distinct(chosen)
    return chosen


def _check_distinct(chosen: dict[Path, Norms]) -> None:
    seen: dict[tuple[str, str | None], Path] = {}
    for path, norms in chosen.items():
        key = norms.standard.kind.name, norms.summary.tracer
        if seen.setdefault(key, path) != path:
            raise UsageError(
                f"{seen[key]} and {path} are both norms for {key[0]}. Give one of them, and the "
                "other in a command with its own output folder."
            )


def as_in_norms(settings: Settings) -> Settings:
    """With the preprocessing that the controls had, and their kinds of map."""
    _refuse_settled_options(settings)
    chosen, asked = list(chosen_norms(settings).values()), settings.preprocessing
    sizes_mm = [size for norms in chosen if (size := _voxel_mm(norms))]
    windows = {window for norms in chosen if (window := _window_min(norms))}
    if len(windows) > 1 or len(set(sizes_mm)) > 1:
        raise UsageError(
            "These norms were made with different --voxel-size or --pet-window. Give each in a "
            "command of its own; they may share the output folder."
        )
    window_min = next(iter(windows), asked.pet_window_min)
    if window_min and asked.pet_window_min not in (None, window_min):
        used = "--pet-window {:g} {:g}".format(*window_min)
        raise UsageError(f"The norms were made with {used}, and use the same. Drop --pet-window.")
    kinds = (norms.standard.kind.name for norms in chosen)
    modalities = tuple(dict.fromkeys([*settings.inputs.modalities, *kinds]))
    voxel_mm = next(iter(sizes_mm), asked.voxel_mm)
    return replace(
        settings,
        inputs=replace(settings.inputs, modalities=modalities),
        preprocessing=replace(asked, pet_window_min=window_min, voxel_mm=voxel_mm),
    )


def _voxel_mm(norms: Norms) -> float | None:
    """The --voxel-size that gives the controls' grid, if any does."""
    grid, (finest, coarsest) = norms.standard.preparation.grid, _VOXEL_RANGE_MM
    size_mm = round(float(grid.voxel_sizes_mm[0]), 4)
    is_possible = norms.standard.space in ("", SPACE) and finest <= size_mm <= coarsest
    return size_mm if is_possible and template_grid(size_mm).matches(grid) else None


def _window_min(norms: Norms) -> tuple[float, float] | None:
    """Without one, the user may choose. Another time after the injection is then a doubt."""
    return norms.description.provenance.pet_window_min if norms.standard.kind.has_tracer else None


def _refuse_settled_options(settings: Settings) -> None:
    if settings.study.contrasts or settings.study.outcomes:
        raise UsageError("--norms cannot go with --contrast or --outcome. Run two commands.")
    is_given = {
        "--fwhm": settings.analysis.fwhm_mm is not None
        and "bold" not in settings.inputs.modalities,
        "--covariates": settings.study.covariates is not None,
        "--scaling": settings.regions.scaling != "auto",
        "--reference-region": bool(settings.regions.reference_region),
        "--analysis-mask": bool(settings.regions.analysis_mask),
    }
    if given := [flag for flag in is_given if is_given[flag]]:
        raise UsageError(
            f"Saved norms fix {listing(given)}. Leave that out, or make new norms with --controls."
        )
