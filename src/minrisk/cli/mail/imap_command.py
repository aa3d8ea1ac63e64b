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
from minrisk.cli.mail.mail_options import cost_options, store_option
from minrisk.cli.mail.mail_printing import show_stats, showing_notices
from minrisk.cli.options import flag, json_option
from minrisk.cli.printing import notice, say
from minrisk.mail.spam_score import ENOUGH_MAILS

if TYPE_CHECKING:
    from minrisk.mail.imap.sorting import ImapPass


@click.command()
@click.argument("url")
@flag("--watch", "Stay connected, and filter mail as it comes.", is_flag=True)
@flag("--dry-run", "Say what would happen, and change nothing.", is_flag=True)
@flag("--junk FOLDER", "The junk folder.  [default: the one that the server marks]", str)
@flag("--trash FOLDER", "The bin, if the server does not mark it.", str)
@flag("--unsure-flag KEYWORD", "Give unsure mail this keyword, in place of the usual flag.", str)
@flag("--password-command COMMAND", "A shell command that prints the password.", str)
@flag("--token-command COMMAND", "A shell command that prints an OAuth access token.", str)
@cost_options
@store_option
@json_option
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
    """File the spam of an IMAP account, and learn from the mail that you move.

    The first run only learns. The password comes from MINRISK_IMAP_PASSWORD, a command or a prompt.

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
        password = cache(partial(click.prompt, "Password", hide_input=True, err=True))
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
    notice(f"{error} The next try is in {formatting.number(pause)} s.")


def _show_pass(result: "ImapPass", dry_run: bool, as_json: bool) -> None:
    """Print what a pass did at once, as a log may be waiting for it."""
    prefix = "Dry run: " if dry_run else ""
    learnt = f"{result.learnt_spam:,} spam and {result.learnt_ham:,} ham learnt"
    if as_json:
        click.echo(json.dumps(asdict(result) | {"dry_run": dry_run}))
    elif result.stats:
        say(f"{prefix}{learnt}. The first run moves nothing.")
        show_stats(result.stats, as_json=False)
        if min(result.stats.spam, result.stats.ham) < ENOUGH_MAILS:
            notice(f"It is often unsure until it knows about {ENOUGH_MAILS} of each.")
    else:
        say(
            f"{prefix}{result.checked:,} new, {result.filed:,} filed in {quote(result.junk)}, "
            f"{result.flagged:,} flagged as unsure; {learnt}."
        )
    sys.stdout.flush()
