"""The manual as a site: `make docs`.

The source folder is the top of the repository, so that a link means the same there and here.
"""

import sys
from pathlib import Path

import neurofoci

sys.path.insert(0, str(Path(__file__).parent / "tools"))

project = "neurofoci"
release = neurofoci.__version__

root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/**"]
exclude_patterns = [".*", "build"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc", "site_contents", "interface_pages"]

myst_heading_anchors = 4
default_role = "code"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_default_options = {  # scikit-learn adds these to every estimator
    "exclude-members": ",".join(
        f"set_{method}_request"
        for method in ["fit", "predict", "predict_proba", "decision_function", "score", "transform"]
    )
}
numpydoc_show_class_members = False

html_theme = "furo"
html_title = f"neurofoci {release}"
html_show_copyright = False
html_copy_source = False
smartquotes = False  # it would turn the two hyphens of an option into a dash

# The sidebar. A page goes to the first pattern that fits it, so a new one needs no entry here.
site_contents = {
    "Start": ["docs/start-group", "docs/start-patient", "docs/start-cluster"],
    "Your data": ["docs/inputs", "docs/stops", "docs/preprocessing", "docs/preprocessing-*"],
    "Group studies: regions": [
        "docs/regions-tutorial",
        "docs/regions",
        "docs/regions-predict",
        "docs/regions-checks",
        "docs/regions-methods",
        "docs/regions-*",
    ],
    "One person's MRI or PET: deviations": [
        "docs/deviations-tutorial",
        "docs/deviations",
        "docs/deviations-methods",
        "docs/deviations-*",
    ],
    "Epileptic foci in fMRI: focus": [
        "docs/focus",
        "docs/focus-person",
        "docs/relabel",
        "docs/training",
        "docs/fsl",
        "docs/focus-methods",
        "docs/focus-validation",
        "docs/focus-*",
    ],
    "Results": ["docs/person*", "docs/reports", "docs/outputs", "docs/reruns"],
    "Where it runs": ["docs/platforms", "docs/slurm", "docs/brainlife", "docs/performance"],
    "Reference": ["docs/options", "docs/reference/*", "docs/inputs-*", "docs/atlas"],
    "The project": ["CHANGELOG", "CONTRIBUTING", "docs/architecture", "docs/licences", "**"],
}
