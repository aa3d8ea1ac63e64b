"""`minrisk mail learn` and `forget`: teach the filter, and undo that."""

import click

from minrisk.base.errors import MinriskError
from minrisk.cli.mail.mail_options import (
    SortedMailCommand,
    mails_at,
    paths_argument,
    sorted_mail_options,
    store_option,
)
from minrisk.cli.mail.mail_printing import (
    showing_notices,
    tell_of_mails_in_both,
    tell_of_too_few_mails,
)
from minrisk.cli.options import json_option
from minrisk.cli.printing import progress, say, show, show_json


@click.command(cls=SortedMailCommand)
@sorted_mail_options
@store_option
@json_option
def learn(spam: tuple[str, ...], ham: tuple[str, ...], store: str | None, as_json: bool) -> None:
    """Learn spam and ham (good mail).

    A mail counts once, and learning it as the other class corrects it.

    \b
    Example:
      minrisk mail learn --spam junk.mbox --ham ~/Maildir ~/Maildir/.Archive
      minrisk mail learn --spam < missed.eml
    """
    from minrisk.mail.mail_filter import MailFilter

    if not spam and not ham:
        raise MinriskError("Say what the mails are: --spam PATH, --ham PATH, or both.")
    with showing_notices(), progress("Learning"):
        result = MailFilter(store).learn_sorted(
            spam=mails_at(spam) if spam else None, ham=mails_at(ham) if ham else None
        )
    tell_of_mails_in_both(result.in_both)
    if as_json:
        learnt = {label: each._asdict() for label, each in result.learnt.items()}
        show_json({"learnt": learnt, "spam": result.spam, "ham": result.ham})
        return
    for label, each in result.learnt.items():
        say(
            f"{label}: {each.new:,} new, {each.moved:,} corrected, {each.unchanged:,} known already"
        )
    say(f"The filter knows {result.spam:,} spam and {result.ham:,} ham.")
    if not result.knows_enough:
        tell_of_too_few_mails()


@click.command()
@paths_argument
@store_option
@json_option
def forget(paths: tuple[str, ...], store: str | None, as_json: bool) -> None:
    """Undo the learning of the mails at PATH, or on standard input.

    \b
    Example:
      minrisk mail forget mistake.eml
    """
    from minrisk.mail.mail_filter import MailFilter

    with showing_notices():
        result = MailFilter(store, must_exist=True).forget(mails_at(paths))
    summary = f"{result.forgotten:,} forgotten, {result.unchanged:,} not known"
    show(result._asdict(), as_json, summary)
