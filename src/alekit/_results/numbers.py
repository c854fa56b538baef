"""Numbers as a reader wants them."""

from alekit._results.contrasts import Point


def number(value: float) -> str:
    """Return three significant digits, without exponents at everyday sizes."""
    if value and not 1e-4 <= abs(value) < 1e12:
        return f"{value:.2e}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value + 0:.3g}"


def short(point: Point) -> str:
    """Round a measured number further than tables do."""
    is_measured = isinstance(point.value, float) and round(point.value, 2) != point.value
    return number(point.value) if is_measured else point.text
