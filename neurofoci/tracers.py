"""PET tracers and units, however they are spelled.

The options import this module, so it imports no numerical library.
"""

import re
from dataclasses import dataclass
from typing import Literal

Target = Literal["glucose", "amyloid", "tau"]
UNNAMED = "UNNAMED"  # the usual name of a tracer that nothing states

# The whole cerebellum is the reference of the Centiloid scale. FDG has no region that every
# disease spares.
_REFERENCE_REGIONS = {"amyloid": "cerebellum", "tau": "cerebellar-grey"}
_ISOTOPE = "^(18F|F18|11C|C11|15O|O15)|(18F|F18|11C|C11)$"
# "Registration" and "concentration" hold the letters of "ratio".
_RATIO = r"(?<!no)(?<!non)(suv_?r|dvr)|ratio(?!n)|centiloid|unitless|bp_?nd"


@dataclass(frozen=True)
class Tracer:
    """A tracer of dementia or epilepsy studies.

    Attributes
    ----------
    name : str
        Its usual code.
    target : {"glucose", "amyloid", "tau"}
        What it shows.
    codes : tuple of str
        Its other codes, in capitals.
    words : str
        A regular expression for its chemical and trade names, in capitals.
    """

    name: str
    target: Target
    codes: tuple[str, ...] = ()
    words: str = ""

    @property
    def reference_region(self) -> str | None:
        """The usual one of `imaging.reference_regions`, or None for FDG."""
        return _REFERENCE_REGIONS.get(self.target)

    def is_called(self, plain_name: str) -> bool:
        is_code = plain_name in (self.name, *self.codes)
        return is_code or bool(self.words and re.search(self.words, plain_name))


TRACERS = (
    Tracer("FDG", "glucose", words="FLU(ORO)?2?DE(S)?OXYD?GLUCOSE"),
    Tracer("PIB", "amyloid", words="PITTSBURGH"),
    Tracer("AV45", "amyloid", ("FBP",), "FLORBETAPIR|AMYVID"),
    Tracer("FBB", "amyloid", ("BAY949172",), "FLORBETABEN|NEURACEQ"),
    Tracer("FMM", "amyloid", ("GE067", "FLUTE"), "FLUTEMETAMOL|VIZAMYL"),
    Tracer("NAV4694", "amyloid", ("AZD4694", "NAV"), "FLUTAFURANOL"),
    Tracer("AV1451", "tau", ("T807", "FTP"), "FLORTAUCIPIR|TAUVID"),
    Tracer("MK6240", "tau", words="FLORQUINITAU"),
    Tracer("PI2620", "tau"),
    Tracer("RO948", "tau", ("RO6958948",)),
    Tracer("GTP1", "tau"),
    Tracer("APN1607", "tau", ("PMPBB3",), "FLORZOLOTAU"),
    Tracer("THK5351", "tau"),
    # Datasets that name only the target.
    Tracer("AMYLOID", "amyloid", ("ABETA",)),
    Tracer("TAU", "tau"),
)


def usual_name(name: object) -> str:
    """One spelling of a tracer's name: FDG for "[18F]FDG" and for "Fludeoxyglucose".

    An unknown name is given in capitals, without its isotope. No name gives `UNNAMED`.
    """
    plain_name = re.sub(r"[\W_]", "", str(name or UNNAMED).upper())
    plain_name = re.sub(_ISOTOPE, "", plain_name)
    return next((tracer.name for tracer in TRACERS if tracer.is_called(plain_name)), plain_name)


def tracer_in(label: object) -> Tracer | None:
    """The known tracer that a name or a label speaks of, as "AV45early" does of AV45."""
    name = usual_name(label)
    for tracer in TRACERS:
        # Within a longer label, a short code may be anything: FBP is a reconstruction too.
        long_codes = [code for code in tracer.codes if len(code) > 3]
        if any(code in name for code in [tracer.name, *long_codes]):
            return tracer
    return None


def is_ratio(description: str) -> bool:
    """Whether a unit or a description says that the values are a ratio to a reference already."""
    return bool(re.search(_RATIO, description.lower()))
