"""`Deviations`: norms from healthy controls, and any one person against them."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from neurofoci.cohort.acquisition.given_images import (
    GivenImage,
    describe_images,
    image_file,
    names_of,
)
from neurofoci.cohort.building import MatrixOptions
from neurofoci.cohort.given_study import (
    GivenColumns,
    enrolled,
    new_sample,
    no_raw_sidecars,
    provenance_of,
)
from neurofoci.cohort.images.scaling import ScalingRequest
from neurofoci.cohort.sample import Participant, Sample
from neurofoci.deviations.assessing.assessment import Assessment
from neurofoci.deviations.assessing.assessor import Assessor, Person, covariates_of
from neurofoci.deviations.expectations import Asked
from neurofoci.deviations.norms.experience import origins_of
from neurofoci.deviations.norms.learning import NormsOptions, learn_norms
from neurofoci.deviations.norms.record import Norms, load_norms, save_norms
from neurofoci.errors import InputError
from neurofoci.imaging.atlas import load_atlas
from neurofoci.imaging.nifti import as_source
from neurofoci.kinds import MapKind, kind_named
from neurofoci.parallel import thread_map
from neurofoci.progress import track


class Deviations(BaseEstimator):
    """Find where one person's image differs from those of healthy controls.

    It makes the command's checks, and gives its numbers. Where an image is a file, its sidecars
    and brain mask are used too.

    Parameters
    ----------
    kind : str, default="GM"
        As `--modality`: "GM", "pet", "T1w", or the name of any other map.
    direction : {"lower", "higher", "both"}, optional
        By default lower for FDG, higher for amyloid and tau, and both for all other maps.
    alpha : float, default=0.05
        The share of healthy people who are called abnormal. It needs 1 / alpha - 1 controls.
    fwhm : float, optional
        The one smoothing to use, in mm. By default 12 and 24 mm are searched.
    scaling : {"auto", "none", "mode"}, default="auto"
        As `--scaling`.
    reference_region : str, path or image, optional
        For PET: the name of a region, or a mask, whose mean each image is divided by.
    tracer, units : str, optional
        What a PET scan's sidecar would say. PET without a tracer is taken for FDG.
    pet_window : (start, end), optional
        The minutes after the injection over which a dynamic PET image is averaged.
    mask_img : path or image, optional
        Search only these voxels.
    atlas : path, optional
        A label image with a table beside it. Its regions are searched, and name the findings.
    n_jobs : int, default=1
        The number of threads, or -1 for all CPUs. It changes no result.

    Attributes
    ----------
    n_controls_ : int
        How many controls are in the norms.
    excluded_ : dict
        The reason for each control who is not, such as "plainly abnormal". `load` has none.
    norms_ : Norms
        What `save` writes.

    Examples
    --------
    >>> from neurofoci import Deviations
    >>> from neurofoci.imaging.nifti import to_image
    >>> from neurofoci.simulate.cohort import simulate_cohort
    >>> cohort = simulate_cohort({"AD": 1, "CN": 40}, "pet", voxel_mm=6, deficit=0.4)
    >>> imgs = [to_image(image, cohort.grid) for image in cohort.images()]
    >>> people = cohort.people[["age", "sex"]]
    >>> deviations = Deviations(kind="pet").fit(imgs[1:], people[1:])
    >>> (patient,) = deviations.assess(imgs[:1], people[:1])
    >>> patient.status, patient.findings[0].direction
    ('abnormal', 'lower')
    """

    def __init__(
        self,
        kind: str = "GM",
        *,
        direction: Asked | None = None,
        alpha: float = 0.05,
        fwhm: float | None = None,
        scaling: str = "auto",
        reference_region: Any = None,
        tracer: str = "",
        units: str = "",
        pet_window: tuple[float, float] | None = None,
        mask_img: Any = None,
        atlas: Any = None,
        n_jobs: int = 1,
    ) -> None:
        self.kind = kind
        self.direction = direction
        self.alpha = alpha
        self.fwhm = fwhm
        self.scaling = scaling
        self.reference_region = reference_region
        self.tracer = tracer
        self.units = units
        self.pet_window = pet_window
        self.mask_img = mask_img
        self.atlas = atlas
        self.n_jobs = n_jobs

    def fit(self, imgs: Any, covariates: Any = None) -> Self:
        """Learn the norms. If it fails, an earlier fit stays as it was.

        Parameters
        ----------
        imgs : list, or a 4D image
            A path or nibabel image for each control.
        covariates : DataFrame or "none", optional
            Every column is taken into account. From a table with a column `participant_id`, only
            age, sex, site and head size are. The images may add the scanner and head size,
            unless this is "none".

        Returns
        -------
        Deviations
            This estimator.
        """
        members = self._members(imgs, kind_named(self.kind))
        given = GivenColumns.of([member.participant_id for member in members], None, covariates)
        sample = enrolled(Sample(tuple(members)), given, self.pet_window)
        images = {m.participant_id: image_file(m.scan, self.pet_window) for m in sample.members}
        origins = origins_of(members, given.table(), no_raw_sidecars, self.pet_window)
        provenance = provenance_of({kind_named(self.kind).name: sample}, self.pet_window)
        options = NormsOptions(self._image_options(sample), self.direction, self.alpha, self.atlas)
        with TemporaryDirectory() as folder, threadpool_limits(1):
            norms, sample = learn_norms(
                sample, images, origins, options, provenance, Path(folder), self.n_jobs
            )
        self.excluded_ = sample.excluded
        return self._with_norms(norms)

    def _members(self, imgs: Any, kind: MapKind) -> list[Participant[GivenImage]]:
        stated = {"TracerName": self.tracer, "Units": self.units}
        people = describe_images(imgs, kind, {name: text for name, text in stated.items() if text})
        if len(people[0]) > 1:
            raise InputError("Give each person one image.")
        return list(map(Participant, names_of(people), people))

    def _image_options(self, sample: Sample[GivenImage]) -> MatrixOptions:
        region, first = self.reference_region, sample.members[0].scan
        if not (region is None or isinstance(region, str)):
            region = as_source(region, "reference_region")
        request = ScalingRequest.of(sample.scans, self.scaling, region)
        mask = None if self.mask_img is None else as_source(self.mask_img, "mask_img")
        return MatrixOptions(first.kind, request, self.fwhm, mask, first.entities.get("space", ""))

    def _with_norms(self, norms: Norms) -> Self:
        self.norms_, self.n_controls_ = norms, norms.n_controls
        return self

    def assess(self, imgs: Any, covariates: Any = None) -> list[Assessment]:
        """Compare each person with the controls.

        A control is known by their image, and is compared with the others. `direction` and `alpha`
        may be changed after `fit`.

        Parameters
        ----------
        imgs : list, or an image
            A path or nibabel image for each person.
        covariates : DataFrame, optional
            Their values of the controls' covariates.

        Returns
        -------
        list of Assessment
            In the order of `imgs`. Each has a `status`, a `p_value`, a `summary`, `findings`,
            `regions`, a `z_img` and a `mask_img`. An image that fails quality control is
            "inconclusive".
        """
        check_is_fitted(self)
        norms, provenance = self.norms_, self.norms_.description.provenance
        members = self._members(imgs, norms.standard.kind)
        given = GivenColumns.of([member.participant_id for member in members], None, covariates)
        sample = new_sample(members, given, norms.standard, norms.encoding, provenance, "norms")
        values = covariates_of(sample, norms)
        origins = origins_of(members, given.table(), no_raw_sidecars, provenance.pet_window_min)
        people = [
            Person(
                person, image_file(scan, provenance.pet_window_min), values[person], origins[person]
            )
            for person, scan in zip(sample.ids, sample.scans, strict=True)
        ]
        atlas = load_atlas(self.atlas) if self.atlas else None
        assessor = partial(Assessor(norms, self.direction, self.alpha), atlas=atlas)
        return list(thread_map(assessor, track(people, "assessing"), self.n_jobs))

    def save(self, path: str | Path) -> None:
        """Write the norms, for `load` and for `--norms`. They hold no control's image or name.

        Parameters
        ----------
        path : str or Path
            A name that ends in .npz.
        """
        check_is_fitted(self)
        save_norms(self.norms_, path)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Open norms that `save` or the command wrote.

        Parameters
        ----------
        path : str or Path
            A _norms.npz file.

        Returns
        -------
        Deviations
            Ready to `assess`, with the direction and alpha that the norms were made with.
        """
        norms = load_norms(path)
        made = norms.description
        estimator = cls(norms.standard.kind.name, direction=made.direction, alpha=made.alpha)
        return estimator._with_norms(norms)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags
