"""The columns that a model formula reads."""

import re

# A name that is not a call, attribute or keyword; or a quoted name, as in Q("a b").
_NAME = re.compile(r"""(?<![\w.])(\w+(?:\.\w+)*)\b(?!\s*\(|\s*=[^=])|["'`](.+?)["'`]""")


def formula_names(formula: str) -> set[str]:
    """Return the names on the right-hand side, and some other words that no column has."""
    # Within brackets, a tilde means "not".
    tildes = (m.end() for m in re.finditer("~", formula) if _is_closed(formula[: m.start()]))
    right = formula[next(tildes, 0) :]
    names = {bare or quoted for bare, quoted in _NAME.findall(right)}
    return names | {name.partition(".")[0] for name in names}


def _is_closed(code: str) -> bool:
    return sum(map(code.count, "([{")) == sum(map(code.count, ")]}"))
