"""Options that choose a threshold, and that ask for a report."""

import click

from minrisk.cli.options import FILE, flag, force_option, together

_SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)

report_option = together(
    flag("--report", "Also write a report to this HTML file.", FILE), force_option
)


goal_options = together(
    flag(
        "--positive LABEL", "The class to find. Plain ones, such as 1, yes and spam, are inferred."
    ),
    flag("--min-precision P", "Set a threshold that promises this precision.", _SHARE),
    flag("--min-recall R", "Set a threshold that promises this recall.", _SHARE),
    flag(
        "--beta B",
        "Set the threshold with the best F-beta. 2 favours recall, and 0.5 precision.",
        click.FloatRange(0, min_open=True),
    ),
    flag("--confidence C", "Of the intervals, and of a promise.", _SHARE, default=0.95),
)
by_option = flag("--by COLUMN", "Also give the figures for each segment, such as each region.")
