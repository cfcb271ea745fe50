"""PET's usual reference regions, by name. Free of numerical imports, so options can list them."""

_CEREBELLAR_GREY = (
    "cerebellar cortex",
    "cerebellar vermis I-V",
    "cerebellar vermis VI-VII",
    "cerebellar vermis VIII-X",
)
_CEREBELLUM = (*_CEREBELLAR_GREY, "cerebellar white matter")
_BRAINSTEM = ("midbrain", "pons", "medulla oblongata")

# The structures of the default atlas that make up each region. `atlas.reference_mask` draws it.
REFERENCE_REGIONS: dict[str, tuple[str, ...]] = {
    "cerebellum": _CEREBELLUM,
    "cerebellar-grey": _CEREBELLAR_GREY,
    "pons": ("pons",),
    "brainstem": _BRAINSTEM,
    "cerebellum-brainstem": (*_CEREBELLUM, *_BRAINSTEM),
    "white-matter": (
        "frontal white matter",
        "parietal white matter",
        "temporal white matter",
        "occipital white matter",
        "corpus callosum",
    ),
}
