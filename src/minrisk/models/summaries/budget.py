"""The memory that a statistic may take."""

from minrisk.base.errors import MinriskError

MOST_CELLS = 2**25


def check_budget(n_classes: int, side: int, what: str, remedy: str) -> None:
    """Refuse, before it is allocated, a table [classes, side, side] that is over the budget."""
    if (cells := n_classes * side**2) > MOST_CELLS:
        raise MinriskError(
            f"The pairs of {side:,} {what} in {n_classes:,} classes would take {cells // 2**17:,} "
            f"MB, over the budget of {MOST_CELLS // 2**17} MB. {remedy}"
        )


def check_levels_budget(n_classes: int, slots: int) -> None:
    """The same for a table [classes, slots] of categories' levels or a text's words."""
    if (cells := n_classes * slots) > MOST_CELLS:
        raise MinriskError(
            f"Counting {slots:,} levels or words in {n_classes:,} classes would take "
            f"{cells // 2**17:,} MB, over the budget of {MOST_CELLS // 2**17} MB. Leave out or "
            "coarsen the columns with the most values, or join rare classes."
        )
