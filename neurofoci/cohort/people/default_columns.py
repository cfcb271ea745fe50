"""Which columns of a table are taken without being asked for: nuisance variables and families."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from neurofoci.cohort.outcome import LARGEST_FAMILY
from neurofoci.cohort.people import roles
from neurofoci.cohort.people.table import SYNONYMS, PeopleTable, level_key
from neurofoci.errors import UsageError

_UNRELATED = {"0", "no", "none", "unrelated", "single", "singleton"}
_FEWEST_FAMILIES = 4  # with fewer values, a column "family" is a family history


def nuisance_columns(
    table: PeopleTable,
    people: Sequence[str],
    wanted: Collection[str],
    asked_about: str = "",
    groups: Mapping[str, str] | None = None,
) -> list[str]:
    """The columns that hold the `wanted` roles, apart from the one `asked_about`."""
    question = {cell.column for cell in table.filled(people, asked_about).values()}
    names = [name for name in table.names(people) if name not in question]
    found = []
    for role in wanted:
        fitting = [name for name in names if roles.role_of(name) == role]
        fitting = [name for name in fitting if table.has_values(people, name)]
        if role == roles.SITE:
            found += [name for name in fitting if _is_a_site(table, people, name, groups)]
        elif role != roles.role_of(asked_about):
            if role == roles.AGE and not fitting:
                births = filter(roles.is_birth_year, names)
                fitting = [name for name in births if table.has_values(people, name)]
            found += _only_one(table, people, role, fitting, question)
    return found


def _only_one(
    table: PeopleTable, people: Sequence[str], role: str, names: list[str], question: set[str]
) -> list[str]:
    """A column by the plain name wins over others that may hold the same."""
    plain = table.filled(people, role).values() if role in SYNONYMS else ()
    if {cell.column for cell in plain} - question:
        return [role]
    contents = {tuple(cell.text for cell in table.filled(people, name).values()) for name in names}
    if len(contents) > 1:
        raise UsageError(
            f"{table.path}: the columns {' and '.join(names)} could each be the {role}. "
            "Name the right one with --covariates, along with any others to remove."
        )
    return names[:1]


def _is_a_site(
    table: PeopleTable, people: Sequence[str], name: str, groups: Mapping[str, str] | None
) -> bool:
    """A column such as `cohort` is one only if at least half of its values have both groups."""
    if not roles.may_be_the_group(name):
        return True
    cells = table.filled(people, name)
    if not groups or len(cells) < len(people):
        return False
    groups_at = defaultdict(set)
    for person, cell in cells.items():
        groups_at[level_key(str(cell.text))].add(groups[person])
    n_mixed = sum(len(present) > 1 for present in groups_at.values())
    return len(groups_at) > 1 and n_mixed >= len(groups_at) / 2


def families(table: PeopleTable, people: Sequence[str]) -> tuple[str | None, dict[str, str]]:
    """The column that names families, and the family of each person who has a relative here."""
    names = [name for name in table.names(people) if roles.role_of(name) == roles.FAMILY]
    for name in sorted(names, key=lambda name: "fam" not in name.lower()):
        cells = table.filled(people, name)
        keys = {person: level_key(str(cell.text)) for person, cell in cells.items()}
        sizes = Counter(keys.values())
        # 0 often stands for "no relative", but it may be the number of the first family.
        unrelated = _UNRELATED - {"0"} if sizes["0"] <= LARGEST_FAMILY else _UNRELATED
        keys = {person: key for person, key in keys.items() if key not in unrelated}
        sizes = Counter(keys.values())
        is_sparse = 2 * len(cells) < len(people) and "yes" not in sizes and "1" not in sizes
        related = {person: key for person, key in keys.items() if sizes[key] > 1}
        if related and (len(sizes) >= _FEWEST_FAMILIES or is_sparse):
            return name, related
    return None, {}
