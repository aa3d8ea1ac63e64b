"""Say in plain words how a model was tested, and what its figures stand for."""

from minrisk.base import formatting
from minrisk.base.errors import listed, quote
from minrisk.predictor.design.design import TimeOrder
from minrisk.predictor.training.scope import GivenTest, Scope


def describe_scope(scope: Scope) -> str:
    """Return a few sentences on the test rows, and on any oversampling or weights."""
    if scope.test:
        sentences = [_given_test(scope, scope.test)]
    elif scope.design.time:
        sentences = [_later_rows(scope, scope.design.time)]
    else:
        sentences = [_shuffled_rows(scope)]
    if oversampling := scope.design.oversampling:
        classes = listed(oversampling.rows_per_original)
        sentences.append(f"The rows of {classes} were oversampled, so their copies count once.")
    if scope.weight:
        sentences.append(f"The rows are weighted by {quote(scope.weight)}.")
    return " ".join(sentences)


def _later_rows(scope: Scope, time: TimeOrder) -> str:
    """Describe a test by time."""
    design = scope.design
    column = design.group_column
    rows = f"later rows (column {time.column})"
    if design.copies_span_times:
        rows += " of which no copy was learnt"
    elif design.tests_new_groups:
        rows += f" of new {scope.groups} (column {column})"
    why = ", as the rows change over time" if time.drifts and not time.declared else ""
    gap = f", with a gap of {time.horizon.text} before them" if time.horizon else ""
    whose = ""
    if column and not design.tests_new_groups:
        whose = f" of these {scope.groups} (column {column})"
    return f"Tested on {rows}{gap}{why}. The figures stand for the future{whose}."


def _shuffled_rows(scope: Scope) -> str:
    """Describe a test on shuffled rows, or on shuffled groups of rows."""
    together = scope.design.together
    if together is None:
        return "Tested on shuffled rows. The figures stand for new rows drawn like these."
    if column := scope.design.group_column:
        return (
            f"Tested on new {scope.groups} (column {column}), with each one's rows kept "
            f"together. The figures stand for {scope.groups} that the model has not seen."
        )
    if together.reason == "copies":
        return (
            "Tested on new rows, with exact copies kept together. The figures stand for rows "
            "of which the model has seen no copy."
        )
    return (
        f"Tested on new cases, with near copies kept together (rows that are alike in "
        f"{listed(together.columns, 3)}). The figures stand for cases unlike any seen."
    )


def _given_test(scope: Scope, test: GivenTest) -> str:
    """Describe a test on the user's test table."""
    rows = "later rows" if test.is_later else "rows"
    column = scope.design.group_column
    whose = ""
    if test.known_share is None:
        whose = f", which may be of {scope.groups} that were learnt"
    elif test.known_share:
        known = formatting.percent(test.known_share)
        whose = f", of which {known} are of {scope.groups} that were learnt"
    elif column:
        whose = f", all of new {scope.groups}"
    if whose and column:
        whose += f" (column {column})"
    table = test.file or "the test table"
    return f"Tested on the {rows} of {table}{whose}. The figures stand for such rows."
