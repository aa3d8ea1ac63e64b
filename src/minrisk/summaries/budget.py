"""The memory that a statistic of pairs may take."""

from minrisk.errors import MinriskError

MOST_PAIR_CELLS = 2**25


def check_budget(n_classes: int, side: int, what: str, remedy: str) -> None:
    """Refuse, before it is allocated, a table [classes, side, side] that is over the budget."""
    if (cells := n_classes * side**2) > MOST_PAIR_CELLS:
        raise MinriskError(
            f"The pairs of {side:,} {what} in {n_classes:,} classes would take {cells // 2**17:,} "
            f"MB, over the budget of {MOST_PAIR_CELLS // 2**17} MB. {remedy}"
        )
