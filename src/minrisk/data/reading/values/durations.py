"""Times of day and durations, as hours, in the ways that programs write and store them."""

import polars as pl

_PARTS = r"(?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9](?:[.,][0-9]+)?))?"
_AMOUNT = r"[0-9]+(?:\.[0-9]+)?"
_FORMS = (
    rf"(?P<hour>[0-9]{{1,2}}):{_PARTS} ?(?P<half>[ap])\.?m\.?",
    rf"(?P<sign>-)?(?P<hour>[0-9]{{1,7}}):{_PARTS}",
    # In Python, pandas and PostgreSQL, the days have a sign of their own.
    rf"(?P<day>-?[0-9]+) days?(?:,? (?P<back>[+-])?(?P<hour>[0-9]{{1,7}}):{_PARTS})?",
    rf"(?P<sign>-)?(?P<day>[0-9]+)\.(?P<hour>[0-9]{{2}}):{_PARTS}",  # .NET
    rf"(?P<sign>-)?P(?:(?P<day>{_AMOUNT})D)?T(?:(?P<hour>{_AMOUNT})H)?(?:(?P<minute>{_AMOUNT})M)?"
    rf"(?:(?P<second>{_AMOUNT})S)?",
    rf"(?P<sign>-)?P(?P<day>{_AMOUNT})D",
)
_LIKE_A_TIME = r"(?i)^-?[0-9.]+:[0-9]|^-?[0-9]+ day|^-?PT?[0-9]"
_SECONDS_IN = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}
_SECONDS_IN |= {"week": 604_800, "d": 86_400, "h": 3600, "hr": 3600, "min": 60, "minut": 60}
_SECONDS_IN |= {"sec": 1, "s": 1}
_STEPS_AN_HOUR = 10**9  # to which every form is rounded, so that all give the same number


def steps_of(text: pl.Series) -> pl.Series:
    """Return each time or duration in billionths of an hour, and null for any other cell.

    >>> cells = pl.Series(["1:30 PM", "100:30:00", "4 days, 4:30:00", "P4DT4H30M", "-0:30", "7"])
    >>> (steps_of(cells) // 10**8).to_list()
    [135, 1005, 1005, 1005, -5, None]
    """
    seconds = pl.repeat(None, len(text), dtype=pl.Float64, eager=True)
    alike = text.str.contains(_LIKE_A_TIME).sum()
    for form in _FORMS:
        if seconds.count() >= alike:
            break
        parts = text.str.extract_groups(f"(?i)^{form}$").struct.unnest()
        seconds = seconds.fill_null(parts.select(_seconds(parts.columns)).to_series())
    return _as_steps(seconds).alias(text.name)


def _seconds(names: list[str]) -> pl.Expr:
    """Return the sum of the parts that a form has, or null where it found none."""

    def amount(name: str) -> pl.Expr:
        own = pl.col(name).str.replace(",", ".").cast(pl.Float64) if name in names else pl.lit(0.0)
        return own.fill_null(0)

    def sign(name: str) -> pl.Expr:
        return 1 - 2 * pl.col(name).eq_missing("-").cast(pl.Int64) if name in names else pl.lit(1)

    hours = amount("hour")
    if "half" in names:
        hours = hours % 12 + 12 * (pl.col("half").str.to_lowercase() == "p").cast(pl.Int64)
    clock = hours * 3600 + amount("minute") * 60 + amount("second")
    total = sign("sign") * (amount("day") * 86_400 + sign("back") * clock)
    is_found = pl.any_horizontal(pl.col(name).is_not_null() for name in names if name != "sign")
    return pl.when(is_found).then(total)


def _as_steps(seconds: pl.Series) -> pl.Series:
    return (seconds / 3600 * _STEPS_AN_HOUR).round().cast(pl.Int64, strict=False)


def written_hours(text: pl.Series) -> pl.Series:
    """Return times and durations as hours, in any decimal mark's terms. Other cells stay."""
    return (steps_of(text).cast(pl.String) + "e-9").fill_null(text)


def written_days(text: pl.Series) -> pl.Series:
    """Return a column of nothing but durations as days, and any other column as it is."""
    steps = steps_of(text)
    if not steps.count() or steps.count() < text.count():
        return text
    days = steps.cast(pl.Float64).to_numpy() / (24 * _STEPS_AN_HOUR)
    return pl.Series(text.name, days, nan_to_null=True)


def as_clock(durations: pl.Series) -> pl.Series:
    """Write a column that has the type of durations as a spreadsheet shows it.

    >>> as_clock(pl.Series([361_800_000, -1500], dtype=pl.Duration("ms"))).to_list()
    ['100:30:00', '-00:00:01.500']
    """
    micros = pl.first().dt.total_microseconds()
    size = micros.abs()
    hours = (size // 3_600_000_000).cast(pl.String).str.zfill(2)
    rest = (size % 3_600_000_000 * 1000).cast(pl.Time).dt.to_string("%M:%S%.f")
    sign = pl.when(micros < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    return durations.to_frame().select(sign + hours + ":" + rest).to_series().alias(durations.name)


def in_unit(durations: pl.Series, unit: str | None) -> pl.Series | None:
    """Return a column that has the type of durations as numbers of a unit, if that is of time."""
    if not (seconds := _SECONDS_IN.get(unit or "")):
        return None
    micros = durations.dt.total_microseconds().cast(pl.Float64).to_numpy()
    return pl.Series(durations.name, micros / (seconds * 1e6), nan_to_null=True)
