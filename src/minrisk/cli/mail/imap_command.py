"""`minrisk mail imap`: filter the mail of an IMAP account."""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import cache, partial
from typing import TYPE_CHECKING

import click

from minrisk.base import formatting
from minrisk.base.errors import MinriskError, quote
from minrisk.base.messages import sentence_of
from minrisk.cli.mail.mail_options import cost_options, store_option
from minrisk.cli.mail.mail_printing import show_stats, showing_notices, tell_of_too_few_mails
from minrisk.cli.options import flag
from minrisk.cli.printing import notice, say
from minrisk.mail.spam_score import ENOUGH_MAILS

if TYPE_CHECKING:
    from minrisk.mail.imap.sorting import ImapPass, PreviewedMail
    from minrisk.mail.upkeep import MailStats


# A dry run shows this many characters of each mail's sender and subject.
_SENDER_WIDTH = 34
_SUBJECT_WIDTH = 48


@click.command()
@click.argument("url")
@flag("--watch", "Stay connected, and filter mail as it comes.", is_flag=True)
@flag("--dry-run", "List what would be filed or flagged, and change nothing.", is_flag=True)
@flag("--junk FOLDER", "The junk folder.  [default: the one that the server marks]", str)
@flag("--trash FOLDER", "The trash folder, if the server does not mark it.", str)
@flag("--unsure-flag KEYWORD", "Give unsure mail this keyword, in place of the star.", str)
@flag("--password-command COMMAND", "A shell command that prints the password.", str)
@flag("--token-command COMMAND", "A shell command that prints an OAuth access token.", str)
@cost_options
@store_option
@flag("--json", "Print each pass as one line of JSON.", name="as_json", is_flag=True)
def imap(
    *,
    url: str,
    watch: bool,
    dry_run: bool,
    junk: str | None,
    trash: str | None,
    unsure_flag: str | None,
    password_command: str | None,
    token_command: str | None,
    store: str | None,
    as_json: bool,
    **costs: float,
) -> None:
    """Filter the spam of an IMAP account.

    The first run only learns, with or without --watch. It takes the junk folder as spam, and the
    inbox's read mail as ham (good mail), and needs about 25 of each. It reads no other folder.
    Later passes move new spam to the junk folder, and give unsure mail a star. They learn from the
    mail that you move into or out of the junk folder, and not from stars.

    The password comes from a command, from MINRISK_IMAP_PASSWORD or from a prompt. Some providers
    need an app password, or an OAuth token from --token-command.

    \b
    Example:
      minrisk mail imap imaps://ann@mail.example.org --watch
    """
    from minrisk.mail.imap.account import PASSWORD_VARIABLE, ImapAccount
    from minrisk.mail.mail_filter import MailFilter

    password: Callable[[], str] | None = None
    if password_command:
        password = partial(_first_line_of, password_command)
    elif not token_command and not os.environ.get(PASSWORD_VARIABLE) and sys.stdin.isatty():
        password = cache(partial(click.prompt, f"Password for {url}", hide_input=True, err=True))
    account = ImapAccount(
        url,
        MailFilter(store, must_exist=False, **costs),
        password=password,
        token=partial(_first_line_of, token_command) if token_command else None,
        junk=junk,
        trash=trash,
        unsure_flag=unsure_flag,
    )
    with showing_notices():
        if not watch:
            _show_pass(account.sort(dry_run=dry_run, progress=_show_progress), dry_run, as_json)
            return
        passes = account.watch(dry_run=dry_run, progress=_show_progress, on_retry=_show_retry)
        for earlier_passes, result in enumerate(passes):
            has_news = result.checked or result.filed or result.learnt_spam or result.learnt_ham
            if has_news or not earlier_passes:
                _show_pass(result, dry_run, as_json)
            if not earlier_passes:
                notice("Watching for new mail. Press Ctrl-C to stop.")


def _first_line_of(command: str) -> str:
    """Run the user's shell command, and return the first line that it prints."""
    import subprocess

    done = subprocess.run(command, shell=True, stdout=subprocess.PIPE, check=False)
    lines = done.stdout.splitlines()
    if done.returncode or not lines or not lines[0]:
        raise MinriskError(
            f"The command for the password or token gave none, and exited with {done.returncode}. "
            "Try it in a shell."
        )
    return os.fsdecode(lines[0])


def _show_progress(folder: str, done: int, total: int) -> None:
    notice(f"Read {done:,} of {total:,} mails in {quote(folder)}.")


def _show_retry(error: MinriskError, pause: float) -> None:
    cause = sentence_of(error).worded(flags=True)
    notice(f"{cause} The next try is in {formatting.number(pause)} s.")


def _show_pass(result: "ImapPass", dry_run: bool, as_json: bool) -> None:
    """Print what a pass did at once, as a log may be waiting for it."""
    if as_json:
        click.echo(json.dumps(asdict(result) | {"dry_run": dry_run}))
    elif result.stats:
        _show_first_run(result, result.stats, dry_run)
    else:
        say(*map(_preview_line, result.preview))
        prefix = "Dry run: " if dry_run else ""
        say(
            f"{prefix}{result.checked:,} new, {result.filed:,} filed in {quote(result.junk)}, "
            f"{result.flagged:,} flagged as unsure; {result.learnt_spam:,} spam and "
            f"{result.learnt_ham:,} ham learnt from your moves."
        )
    sys.stdout.flush()


def _show_first_run(result: "ImapPass", stats: "MailStats", dry_run: bool) -> None:
    """Print what the first run has learnt, and what comes next."""
    lessons = (
        f"{result.learnt_spam:,} spam from {quote(result.junk)}, and {result.learnt_ham:,} ham "
        "from the inbox's read mail"
    )
    if dry_run:
        say(f"Dry run: the first run would learn {lessons}.", "Nothing was stored or moved.")
    else:
        say(f"The first run has learnt {lessons}.")
        show_stats(stats, as_json=False)
        say("The first run moves nothing. Mail that arrives after it will be filtered.")
    if min(stats.spam, stats.ham) < ENOUGH_MAILS:
        tell_of_too_few_mails()


def _preview_line(mail: "PreviewedMail") -> str:
    """Return the line by which a dry run shows one mail."""
    sender = mail.sender[:_SENDER_WIDTH].ljust(_SENDER_WIDTH)
    probability = formatting.probability(mail.probability)
    return f"{mail.label:<6} {probability} {sender}  {mail.subject[:_SUBJECT_WIDTH]}".rstrip()
