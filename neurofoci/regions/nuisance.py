"""The nuisance variables that are removed by default, as real tables name and write them."""

import re
from collections.abc import Sequence
from unicodedata import normalize

import numpy as np
import pandas as pd

from neurofoci.errors import InputError

AGE, SEX, SITE, HEAD_SIZE = ROLES = "age", "sex", "site", "head size"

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
}
_YEARS_PER = {"mo": 1 / 12, "w": 7 / 365.25, "d": 1 / 365.25, "y": 1.0}
_OLDEST_YEARS = 122  # the longest life on record
_SCHOOL_AGE_YEARS = 6
_SEXES = dict.fromkeys(("m", "male", "man", "men", "boy"), "male")
_SEXES |= dict.fromkeys(("f", "w", "female", "woman", "women", "girl"), "female")


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)", " ", normalize("NFKC", str(name)))
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def role_of(name: str) -> str | None:
    """Which nuisance variable a column holds: `AgeMRI_W1` is age, and `age_at_onset` is not."""
    words = _words(name)[:60]
    return next((role for role, text in _PATTERNS.items() if re.fullmatch(text, words)), None)


def may_be_the_group(name: str) -> bool:
    """`cohort` or `study` says where the people came from in some tables, and in others what
    they have."""
    return bool(re.fullmatch(_ORIGIN, _words(name)))


def is_birth_year(name: str) -> bool:
    return bool(re.fullmatch(r"(pt ?)?(yob|dobyy|birth ?y(ea)?r|year (of )?birth)", _words(name)))


def unit_factor(role: str | None, name: str, values: pd.Series, units: str | None = None) -> float:
    """What turns a head size into mL, by its magnitude; or an age into years, by its stated
    `units` or else its column's name."""
    if role == HEAD_SIZE:
        return 1e-3 if values.median() > 1e5 else 1e3 if 0.5 < values.median() < 2.5 else 1.0
    if role != AGE:
        return 1.0
    stated = re.search(
        r"\b(mo)(s|nths?)?\b|\b(w)(ee)?ks?\b|\b(d)ays?\b|\b(y)", _words(units or name)
    )
    return _YEARS_PER[next(filter(_YEARS_PER.__contains__, stated.groups()))] if stated else 1.0


def sex_named(text: str) -> str | None:
    return _SEXES.get(text.casefold())


def senseless(role: str | None, values: pd.Series) -> tuple[pd.Series, str]:
    """The ages or head sizes that cannot be right, and what to say of them."""
    if role not in (AGE, HEAD_SIZE) or _is_centred(values):
        return values[:0], ""
    usual = values.median()
    if role == HEAD_SIZE:  # adults' heads differ by about a tenth; children's by more
        wrong = (values < usual / 3) | (values > usual * 2)
        return values[wrong], f"cannot be a head size beside the usual {usual:g}"
    impossible = (values < 0) | (values > _OLDEST_YEARS)
    if values[values > 0].min() > _SCHOOL_AGE_YEARS:  # then 0 stands for "unknown"
        impossible |= values == 0
    # In other units than the rest: months among years, or the reverse, in a study of children.
    ordered = np.sort(values[~impossible & (values > 0)])
    gaps = np.flatnonzero((ordered[1:] > 5 * ordered[:-1]) & (ordered[1:] - ordered[:-1] > 30))
    apart = values > (ordered[gaps[-1]] if len(gaps) else np.inf)
    if apart.sum() > len(values) / 2:
        apart = ~apart
    wrong = impossible | (apart & (apart.sum() < len(values) / 4))
    return values[wrong], "cannot be an age in years beside the others"


def _is_centred(values: pd.Series) -> bool:
    """Whether the user has subtracted the mean, so that no range can be expected."""
    negative = values[values < 0]
    return negative.nunique() > 2 and len(negative) > len(values) / 5


def checked_table(covariates: pd.DataFrame) -> pd.DataFrame:
    """Covariates from Python, read as the command reads a table: a site's code is a category."""
    table = covariates.rename(columns=str)
    for name, column in table.items():
        role, is_number = role_of(name), column.dtype.kind in "iuf"
        if (gaps := column.isna() | column.isin([np.inf, -np.inf])).any():
            raise InputError(f"The covariate {name} has no value in row {gaps.argmax()}.")
        if role in (SITE, SEX) or not is_number:
            texts = column.map(lambda v: f"{v:g}" if isinstance(v, float) else str(v).strip())
            if role in (AGE, HEAD_SIZE):
                raise InputError(f"The covariate {name} is text. Give it as numbers.")
            table[name] = [(role == SEX and sex_named(t)) or t.casefold() for t in texts]
            continue
        table[name] = column * unit_factor(role, name, column)
        wrong, why = senseless(role, table[name])
        if len(wrong):
            raise InputError(
                f"The covariate {name}, row {wrong.index[0]}: {wrong.iloc[0]:g} {why}."
            )
    return table


def nuisance_record(
    removed: Sequence[str], is_modulated: bool, outcome: str = ""
) -> dict[str, list[str]]:
    """The covariates that were `removed`, and the usual ones that are `missing` among them."""
    roles = {role_of(name) for name in [*removed, outcome]}
    usual = [role for role in ROLES if is_modulated or role != HEAD_SIZE]
    return {"removed": list(removed), "missing": [role for role in usual if role not in roles]}
