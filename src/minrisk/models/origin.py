"""What was noted when a plan was frozen, and whether the model has outgrown it."""

import msgspec


class Origin(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The first batch, in brief.

    Attributes:
        rows, classes: The weight and the number of classes that the plan was learnt on.
        enough_rows: From how many rows on more would hardly have changed the plan.
        evidence: Each used column's mean evidence on some of those rows, if it was measured.
        dates: The columns that held dates, if that was noted.
        zoned, local: Those of them that had times of day, with a time zone and without.
        few_valued: The columns that had at most 20 values, if the model keeps rare values out.
    """

    rows: float
    classes: int
    enough_rows: int = 0
    evidence: tuple[float, ...] | None = None
    dates: tuple[int, ...] | None = None
    few_valued: tuple[int, ...] | None = None
    zoned: tuple[int, ...] = ()
    local: tuple[int, ...] = ()

    def refit_reason(self, rows: float, classes: int) -> str | None:
        if self.enough_rows and classes > self.classes:
            return f"it was planned for {self.classes} of the {classes} classes that it now has"
        if self.rows < self.enough_rows and rows > 2 * self.rows:
            return f"it was planned on {self.rows:,.8g} of the {rows:,.8g} rows that it now has"
        return None
