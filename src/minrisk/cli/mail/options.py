"""What the mail commands share: the store, the costs, and reading mails."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import click

from minrisk.cli.options import F, flag, together
from minrisk.cli.output import notice
from minrisk.errors import MinriskError, listed
from minrisk.mail import verdict

if TYPE_CHECKING:
    from minrisk.mail.mailboxes import Found
    from minrisk.mail.message import Message


MAILS = click.Path(readable=False, allow_dash=True)


def _folder(_context: click.Context, _option: click.Parameter, given: str | None) -> str:
    from minrisk.mail.store import default_folder

    return os.path.expanduser(given or default_folder())


store_option = flag(
    "--store FOLDER",
    "Where the filter keeps what it learns.  [default: $MINRISK_MAIL_STORE, or else minrisk "
    "in your data folder]",
    click.Path(readable=False),
    callback=_folder,
)


def _cost_flag(name: str, what: str, default: float) -> Callable[[F], F]:
    text = f"The cost of {what}.  [default: {default:g}]"
    return flag(f"{name} X", text, float, default=default, show_default=False)


cost_options = together(
    _cost_flag("--lost-ham-cost", "a good mail in the spam folder", verdict.LOST_HAM_COST),
    _cost_flag("--missed-spam-cost", "a spam in the inbox", verdict.MISSED_SPAM_COST),
    _cost_flag("--unsure-cost", "looking at a mail yourself", verdict.UNSURE_COST),
)


def require_store(folder: str) -> None:
    from minrisk.mail.store import exists

    if not exists(folder):
        raise MinriskError(
            f"There is no mail store in {folder}. Run `minrisk mail learn` first, or give --store."
        )


def check_paths(paths: Sequence[str]) -> None:
    """Refuse a path that cannot be read, before anything is learnt."""
    for path in paths:
        if path != "-" and not os.path.exists(path):
            raise MinriskError(f"{path} does not exist. Check the path.")
    if "-" in paths and (not sys.stdin or sys.stdin.isatty() or paths.count("-") > 1):
        raise MinriskError("Name a mail, an mbox or a folder, or pipe one in.")


def found_at(paths: Sequence[str], *, quiet: bool = False) -> "Iterator[Found]":
    from minrisk.mail.mailboxes import mails_at, mails_in

    skipped: list[str] = []
    for path in paths:
        if path == "-":
            mails = mails_in(sys.stdin.buffer, "-")
        else:
            mails = mails_at(path, skipped=skipped.append)
        if first := next(mails, None):
            yield first
            yield from mails
        elif not quiet:
            notice(f"{'Standard input' if path == '-' else path} holds no mail.")
    if skipped and not quiet:
        names = listed(map(os.path.basename, skipped), most=3)
        notice(f"Left out files that are not mail, or cannot be unpacked: {names}.")


def messages_at(paths: Sequence[str]) -> "Iterator[Message]":
    from minrisk.mail.message import parse

    return (parse(found.raw) for found in found_at(paths))


def lessons_at(paths: Sequence[str], *, quiet: bool = False) -> "Iterator[Message]":
    """Without the mails that are marked as deleted."""
    from minrisk.mail.mailboxes import without_deleted
    from minrisk.mail.message import parse

    deleted: list[str] = []
    for found in without_deleted(
        found_at(paths, quiet=quiet), lambda each: deleted.append(each.name)
    ):
        yield parse(found.raw)
    if deleted and not quiet:
        notice(f"Left out {len(deleted):,} mail(s) marked as deleted: {listed(deleted, most=1)}.")
