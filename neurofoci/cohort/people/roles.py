"""The nuisance variables that are removed by default, as real tables name them."""

import re
from collections.abc import Iterable
from functools import lru_cache
from unicodedata import normalize

from neurofoci.tables import column_key

AGE, SEX, SITE, HEAD_SIZE = ROLES = "age", "sex", "site", "head size"
FAMILY = "family"
# The covariates that come from the scans, and not from the table.
SCANNER, INTERVAL, LESION_VOLUME = "scanner (files)", "time between visits", "lesion volume"

# Each is matched to the words of a column's name, in lower case and joined by spaces.
_VISIT = (
    r"(bl|base|baseline|scan|scanning|mri|mr|pet|imaging|acq|acquisition|visit|ses|session|exam|"
    r"assessment|test|testing|study|entry|screening|inclusion|enrol+ment|interview|time|first|"
    r"wave|w|t|v|tp|\d+)"
)
_UNIT = r"(y|yr|yrs|years?|mo|mos|months?|weeks?|wks?|days?)"
_WHOSE = r"(participant|subject|subj|sub|patient|pt|demo|nacc)"
_FILLER = rf"(at|in|of|the|{_WHOSE}|current|chronological|exact|approx|decimal|calc|calculated)"
_SEGMENTER = r"(fs|free ?surfer|cat|spm|samseg|synthseg)( \d+)?"
_ORIGIN = r"(study|data ?set|cohort|batch)( ?(id|code|name))?"
_CODE = r"(id|code|n[or]|num|number)"
_PATTERNS = {
    AGE: rf"(({_FILLER}|{_VISIT}) |{_WHOSE})*(age|âge|alter|edad|età|idade|leeftijd)"
    rf"( ?({_FILLER}|{_VISIT}|{_UNIT}))*",
    SEX: rf"((biological|birth|{_WHOSE}) ?)?(sex|gender|sexe|sexo|sesso|geschlecht|geslacht)"
    r"( ?(at|assigned|birth|binary|code|coded|id|bl|m|f|male|female|is|\d))*|(is ?)?(fe)?male|m ?f",
    SITE: r"((study|scan|scanning|scanner|mri|mr|pet|imaging|acquisition|recruit\w*|clinical|"
    r"magnetic|device|uk biobank assessment) ?)?"
    r"(site|scanner|machine|cent(er|re|ro)|zentrum|standort|hospital|clinic|institution|"
    r"manufacturers?|vendor|field ?strength|fldstreng|tesla|(head ?)?coil|serial)"
    r"( ?(id|code|name|n[or]|num|number|type|model|key|label|files|bl|l|t))*"
    rf"|(scan|mri|pet) ?location|nacc ?adc|{_ORIGIN}",
    HEAD_SIZE: rf"(({_SEGMENTER}|estimated|total|smri|vol|nacc|dl) ?)*"
    r"((e|sb?)? ?tiv|t?icv|e ?icv|intra ?cranial( ?vol(ume)?)?|head ?size)"
    rf"( ?(ml|cc|cm|mm|l|lit(er|re)s?|in|vol|volume|{_SEGMENTER}|{_VISIT}))*",
    FAMILY: rf"(rel )?(family|fam|household|pedigree|kindred|sibship|twin ?pair)( ?{_CODE})?|fid"
    rf"|(pair|twin|sib(ling)?|mother|father) ?{_CODE}",
    LESION_VOLUME: r"(lesion|infarct|stroke) ?(vol(ume)?|size)( ?(ml|cc|cm|mm|in|voxels|\d))*",
}
_YEARS_PER = {"mo": 1 / 12, "w": 7 / 365.25, "d": 1 / 365.25, "y": 1.0}
# As in age_month6 or age_12_months. In age_months_1 and age_v1_months, the number is the visit's.
_VISIT_BY_TIME = r"\b(mo|month|w|wk|week|day|y|yr|year) \d+|(?<=age )(at )?\d+ \w+"
_SEXES = dict.fromkeys(("m", "male", "man", "men", "boy"), "male")
_SEXES |= dict.fromkeys(("f", "w", "female", "woman", "women", "girl"), "female")


def _words(name: str) -> str:
    spaced = re.sub(
        r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)|(?<=\d)(?=[A-Za-z])", " ", normalize("NFKC", name)
    )
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


@lru_cache(maxsize=4096)
def role_of(name: str) -> str | None:
    """Which nuisance variable a column holds: `AgeMRI_W1` is age, and `age_at_onset` is not."""
    words = _words(str(name))[:60]
    return next((role for role, text in _PATTERNS.items() if re.fullmatch(text, words)), None)


def main_column(names: Iterable[str], role: str) -> str | None:
    """The one of these columns that holds the variable itself: `age`, rather than `age2`."""
    fitting = [name for name in names if role_of(name) == role]
    return min(fitting, default=None, key=lambda name: column_key(name).endswith(("2", "3")))


def may_be_the_group(name: str) -> bool:
    """Whether it is a name such as `cohort`, which is a site in some tables and not in others."""
    return bool(re.fullmatch(_ORIGIN, _words(name)))


def is_birth_year(name: str) -> bool:
    return bool(re.fullmatch(r"(pt ?)?(yob|dobyy|birth ?y(ea)?r|year (of )?birth)", _words(name)))


def years_per_unit(name: str, units: str | None = None) -> float:
    """What turns an age into years, by its stated `units` or else by its column's name."""
    words = _words(units) if units else re.sub(_VISIT_BY_TIME, "", _words(name))
    stated = re.search(r"\b(mo)(?:s|nths?)?\b|\b(w)(?:ee)?ks?\b|\b(d)ays?\b|\b(y)", words)
    return _YEARS_PER[stated[stated.lastindex or 0]] if stated else 1.0


def sex_named(text: str) -> str | None:
    return _SEXES.get(text.casefold())
