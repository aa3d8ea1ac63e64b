"""`minrisk mail stats`, `prune`, `dump`, `restore` and `import`: look after the store."""

import sys
from pathlib import Path
from typing import BinaryIO

import click

from minrisk.base import formatting
from minrisk.cli.mail.mail_options import cost_options, store_option
from minrisk.cli.mail.mail_printing import show_stats
from minrisk.cli.options import FILE, flag, force_option, json_option
from minrisk.cli.printing import notice
from minrisk.cli.streams import write_all


@click.command()
@cost_options
@store_option
@json_option
def stats(store: str | None, as_json: bool, **costs: float) -> None:
    """Show what the store holds, and its errors.

    The error rates come from a backtest on the mail that you have labelled.

    \b
    Example:
      minrisk mail stats
    """
    from minrisk.mail.mail_filter import MailFilter

    show_stats(MailFilter(store, must_exist=True, **costs).stats(), as_json)


@click.command()
@flag(
    "--min-count N",
    "Keep the features that at least N mails have.",
    click.IntRange(1, 2**31),
    default=2,
)
@flag(
    "--older-than DAYS",
    "Also drop the headers of mails that were learnt automatically this long ago. They stay "
    "counted, but can no longer be forgotten or moved.",
    click.IntRange(0, 100_000),
)
@store_option
@json_option
def prune(min_count: int, older_than: int | None, store: str | None, as_json: bool) -> None:
    """Shrink the store. Forgetting a mail that was learnt before is then no longer exact.

    \b
    Example:
      minrisk mail prune --older-than 365
    """
    from minrisk.mail.mail_filter import MailFilter

    before, after = MailFilter(store).prune(min_count=min_count, older_than=older_than)
    notice(f"It had {before.features:,} features in {formatting.megabytes(before.size_bytes)}.")
    show_stats(after, as_json)


@click.command()
@flag("-o --output", "Write to this file.  [default: standard output]", FILE)
@force_option
@store_option
def dump(output: Path | None, force: bool, store: str | None) -> None:
    """Write the whole store as text. It holds your mails' headers, so keep it private.

    \b
    Example:
      minrisk mail dump -o backup.jsonl
    """
    from minrisk.mail.mail_filter import MailFilter

    if output:
        MailFilter(store).dump(output, force=force)
        return
    for line in MailFilter(store).dump_lines():
        write_all(sys.stdout.buffer, line)


@click.command()
@click.argument("file", type=click.File("rb"), default="-")
@flag("--replace", "Discard what the store has learnt.", is_flag=True)
@store_option
@json_option
def restore(file: BinaryIO, replace: bool, store: str | None, as_json: bool) -> None:
    """Make the store from a dump.

    Give the dump in FILE, or on standard input.

    \b
    Example:
      minrisk mail restore backup.jsonl
    """
    from minrisk.mail.mail_filter import MailFilter

    show_stats(MailFilter(store).restore(file, replace=replace), as_json)


@click.command("import")
@click.argument("file", type=click.File("rb"), default="-")
@store_option
@json_option
def import_(file: BinaryIO, store: str | None, as_json: bool) -> None:
    """Start from bogofilter's word list.

    Give the output of `bogoutil -d` in FILE, or on standard input.

    \b
    Example:
      bogoutil -d ~/.bogofilter/wordlist.db | minrisk mail import --store ~/.bogofilter
    """
    from minrisk.mail.mail_filter import MailFilter

    show_stats(MailFilter(store).import_word_list(file), as_json)
