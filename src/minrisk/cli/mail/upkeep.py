"""`minrisk mail stats`, `prune`, `dump`, `restore` and `import`."""

import os
import sys
from pathlib import Path
from typing import BinaryIO

import click

from minrisk.cli.mail import options as shared
from minrisk.cli.options import FILE, flag, force_option, json_option
from minrisk.cli.output import notice, say, show_json
from minrisk.cli.outputs import check_output
from minrisk.cli.streams import write_all
from minrisk.mail.verdict import USUAL_CUTOFFS, Cutoffs, cheapest_cutoffs


@click.command()
@shared.cost_options
@shared.store_option
@json_option
def stats(store: str, as_json: bool, **costs: float) -> None:
    """Show what the store holds, and how much ham and spam the cut-offs will probably miss.

    \b
    Example:
      minrisk mail stats
    """
    shared.require_store(store)
    cutoffs = cheapest_cutoffs(
        costs["lost_ham_cost"], costs["missed_spam_cost"], costs["unsure_cost"]
    )
    _show_stats(store, as_json, cutoffs)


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
@shared.store_option
@json_option
def prune(min_count: int, older_than: int | None, store: str, as_json: bool) -> None:
    """Shrink the store. Forgetting a mail that was learnt before is then no longer exact.

    \b
    Example:
      minrisk mail prune --older-than 365
    """
    from minrisk.mail import upkeep

    shared.require_store(store)
    before = upkeep.stats_of(store, USUAL_CUTOFFS)
    upkeep.prune(store, min_count, older_than)
    notice(f"It had {before.features:,} features in {before.size_bytes / 1e6:.1f} MB.")
    _show_stats(store, as_json)


@click.command()
@flag("-o --output", "Write to this file.  [default: standard output]", FILE)
@force_option
@shared.store_option
def dump(output: Path | None, force: bool, store: str) -> None:
    """Write the whole store as text. It holds your mails' headers, so keep it private.

    \b
    Example:
      minrisk mail dump -o backup.jsonl
    """
    from minrisk.files.kinds import MAIL_DUMP
    from minrisk.files.writing import replacing
    from minrisk.mail import upkeep
    from minrisk.mail.store import file_in

    shared.require_store(store)
    check_output(output, MAIL_DUMP, Path(file_in(store)), force=force)
    if output is None:
        for line in upkeep.dump(store):
            write_all(sys.stdout.buffer, line)
        return
    usual = os.umask(0o077)
    try:
        with replacing(output, MAIL_DUMP, force=force) as stream:
            stream.writelines(upkeep.dump(store))
    finally:
        os.umask(usual)


@click.command()
@click.argument("file", type=click.File("rb"), default="-")
@flag("--replace", "Discard what the store has learnt.", is_flag=True)
@shared.store_option
@json_option
def restore(file: BinaryIO, replace: bool, store: str, as_json: bool) -> None:
    """Make the store from a dump in FILE, or on standard input.

    \b
    Example:
      minrisk mail restore backup.jsonl
    """
    from minrisk.mail import upkeep

    upkeep.restore(store, file, _name_of(file), replace)
    _show_stats(store, as_json)


@click.command("import")
@click.argument("file", type=click.File("rb"), default="-")
@shared.store_option
@json_option
def import_(file: BinaryIO, store: str, as_json: bool) -> None:
    """Start from bogofilter's word list, dumped to FILE or to standard input.

    \b
    Example:
      bogoutil -d ~/.bogofilter/wordlist.db | minrisk mail import --store ~/.bogofilter
    """
    from minrisk.mail.imported import import_word_list

    import_word_list(store, file, _name_of(file))
    _show_stats(store, as_json)


def _name_of(file: BinaryIO) -> str:
    return str(getattr(file, "name", "<stdin>")).replace("<stdin>", "standard input")


def _show_stats(folder: str, as_json: bool, cutoffs: Cutoffs = USUAL_CUTOFFS) -> None:
    from minrisk.mail.upkeep import stats_of

    found = stats_of(folder, cutoffs)
    if as_json:
        show_json(found)
        return
    say(f"Store     {found.store} ({found.size_bytes / 1e6:.1f} MB)")
    say(f"Learnt    {found.spam:,} spam and {found.ham:,} ham; {found.automatic:,} automatically")
    say(f"Features  {found.features:,}")
    if found.imported_spam or found.imported_ham:
        say(f"Imported  a word list of {found.imported_spam:,} spam and {found.imported_ham:,} ham")
    expected = found.expected
    if not (expected["spam"] and expected["ham"]):
        say("Expect    unknown until you have it learn both kinds; mail that it knows will do")
        return
    say(
        f"Expect    with spam from {cutoffs.spam:g} and ham up to {cutoffs.ham:g}, on mail like "
        f"that learnt:"
    )
    for kind, error, words in ("ham", "lost_ham", "lost"), ("spam", "missed_spam", "let through"):
        wrong, unsure, total = expected[error], expected[f"unsure_{kind}"], expected[kind]
        say(
            f"          {wrong / total:.1%} of {kind} {words} ({wrong:,} of {total:,}), and "
            f"{unsure / total:.1%} unsure"
        )
