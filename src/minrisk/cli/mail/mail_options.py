"""The options and arguments that the `minrisk mail` commands share."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import TYPE_CHECKING

import click

from minrisk.base import formatting
from minrisk.cli.options import F, flag, together
from minrisk.mail import spam_score

if TYPE_CHECKING:
    from minrisk.mail.mailboxes import PathArgument

_MAIL_PATH = click.Path(readable=False, allow_dash=True)
_SOURCES = "mails, mbox files or folders. Without any, standard input."

paths_argument = click.argument("paths", type=_MAIL_PATH, nargs=-1, metavar="[PATH]...")
sorted_mail_options = together(
    flag("--spam [PATH]...", f"Spam: {_SOURCES}", _MAIL_PATH, multiple=True),
    flag("--ham [PATH]...", f"Ham: {_SOURCES}", _MAIL_PATH, multiple=True),
)
store_option = flag(
    "--store FOLDER",
    "Where the filter keeps what it learns.  [default: $MINRISK_MAIL_STORE, or else minrisk "
    "in your data folder]",
    click.Path(readable=False),
)


def _cost_option(name: str, event: str, default: float) -> Callable[[F], F]:
    """Return the option that sets the cost of this event."""
    text = f"The cost of {event}.  [default: {formatting.number(default)}]"
    return flag(f"{name} X", text, float, default=default, show_default=False)


cost_options = together(
    _cost_option(
        "--lost-ham-cost", "a good mail in the spam folder", spam_score.DEFAULT_LOST_HAM_COST
    ),
    _cost_option("--missed-spam-cost", "a spam in the inbox", spam_score.DEFAULT_MISSED_SPAM_COST),
    _cost_option("--unsure-cost", "looking at a mail yourself", spam_score.DEFAULT_UNSURE_COST),
)


class SortedMailCommand(click.Command):
    """A command whose `--spam` and `--ham` take any number of paths, as wildcards give them.

    Click's options take a fixed number, so `--spam a b --ham` is first rewritten as
    `--spam a --spam b --ham=-`.
    """

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with_value = {
            spelling
            for parameter in self.params
            if not getattr(parameter, "is_flag", False)
            for spelling in parameter.opts
        }
        rewritten: list[str] = []
        without_path: list[str] = []
        current = None  # This is the last --spam or --ham, to which a path belongs.
        rest = iter(args)
        for argument in rest:
            name, equals, _ = argument.partition("=")
            if name in ("--spam", "--ham"):
                current = name
                if equals:
                    rewritten.append(argument)
                else:
                    without_path.append(name)
            elif argument in with_value:
                rewritten += [argument, *islice(rest, 1)]
            elif current and (argument == "-" or not argument.startswith("-")):
                rewritten += [current, argument]
                without_path = [each for each in without_path if each != current]
            else:
                rewritten.append(argument)
        from_standard_input = [f"{name}=-" for name in without_path]
        return super().parse_args(ctx, from_standard_input + rewritten)


def mails_at(paths: Sequence[str]) -> "list[PathArgument]":
    """Return the paths as `MailFilter` takes them. Without any, it reads standard input."""
    from minrisk.mail.mailboxes import STANDARD_INPUT, PathArgument

    return [PathArgument(path) for path in paths or [STANDARD_INPUT]]
