"""`minrisk mail learn` and `forget`."""

import os
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

import click

from minrisk.cli.mail import options as shared
from minrisk.cli.options import flag, json_option, together
from minrisk.cli.output import notice, progress, say, show, show_json
from minrisk.errors import MinriskError
from minrisk.mail.score import ENOUGH_MAILS

if TYPE_CHECKING:
    from minrisk.mail.learning import Learnt
    from minrisk.mail.message import Message


class Labelled(click.Command):
    """Lets `--spam a b --ham c` through, as a shell's wildcards give it; and a bare `--spam`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        valued = {o for p in self.params if not getattr(p, "is_flag", False) for o in p.opts}
        spread: list[str] = []
        label, bare, rest = None, [], iter(args)
        for argument in rest:
            name, equals, _ = argument.partition("=")
            if name in ("--spam", "--ham"):
                label = name
                spread += [argument] * bool(equals)
                bare += [name] * (not equals)
            elif argument in valued:
                spread += [argument, *islice(rest, 1)]
            elif label and (argument == "-" or not argument.startswith("-")):
                spread += [label, argument]
                bare = [each for each in bare if each != label]
            else:
                spread.append(argument)
        return super().parse_args(ctx, [*(f"{each}=-" for each in bare), *spread])


_SOURCES = "mails, mbox files or folders. Without any, standard input."
labelled_options = together(
    flag("--spam [PATH]...", f"Spam: {_SOURCES}", shared.MAILS, multiple=True),
    flag("--ham [PATH]...", f"Ham: {_SOURCES}", shared.MAILS, multiple=True),
)


@click.command(cls=Labelled)
@labelled_options
@shared.store_option
@json_option
def learn(spam: tuple[str, ...], ham: tuple[str, ...], store: str, as_json: bool) -> None:
    """Learn spam and ham. A mail counts once, and learning it as the other kind corrects it.

    \b
    Example:
      minrisk mail learn --spam junk.mbox --ham ~/Maildir ~/Maildir/.Archive
      minrisk mail learn --spam < missed.eml
    """
    from minrisk.mail.store import totals_of, transaction

    if not spam and not ham:
        raise MinriskError("Say what the mails are: --spam PATH, --ham PATH, or both.")
    shared.check_paths(spam + ham)
    if both := set(map(os.path.realpath, spam)) & set(map(os.path.realpath, ham)):
        raise MinriskError(f"{min(both)} is given as spam and as ham. Keep one.")
    with progress("Learning"):
        learnt = _learn_both(store, spam, ham)
    with transaction(store) as database:
        totals, imported = totals_of(database), totals_of(database, "imported")
    if as_json:
        show_json({"learnt": {k: each._asdict() for k, each in learnt.items()}, **totals._asdict()})
        return
    for label, (new, moved, _, unchanged) in learnt.items():
        say(f"{label}: {new:,} new, {moved:,} corrected, {unchanged:,} known already")
    say(f"The filter knows {totals.spam:,} spam and {totals.ham:,} ham.")
    if max(min(totals), min(imported)) < ENOUGH_MAILS:
        notice(f"It is often unsure until it knows about {ENOUGH_MAILS} of each.")


def _learn_both(store: str, spam: tuple[str, ...], ham: tuple[str, ...]) -> "dict[str, Learnt]":
    """A mail that is given as both kinds teaches nothing, and stays as the store has it."""
    from minrisk.mail import learning

    if not spam or not ham:
        done = learning.learn(store, shared.lessons_at(spam or ham), bool(spam))
        return {"spam" if spam else "ham": done}
    is_stream = not all(os.path.isdir(path) or os.path.isfile(path) for path in spam)
    held = list(shared.lessons_at(spam)) if is_stream else None
    spams = {m.identity() for m in (shared.lessons_at(spam, quiet=True) if held is None else held)}
    disputed = set[bytes]()

    def hams() -> "Iterator[Message]":
        for mail in shared.lessons_at(ham):
            if (identity := mail.identity()) in spams:
                disputed.add(identity)
            else:
                yield mail

    as_ham = learning.learn(store, hams(), False)
    rest = shared.lessons_at(spam) if held is None else held
    as_spam = learning.learn(store, (m for m in rest if m.identity() not in disputed), True)
    if disputed:
        notice(f"Left out {len(disputed):,} mail(s) that are among both the spam and the ham.")
    return {"spam": as_spam, "ham": as_ham}


@click.command()
@click.argument("paths", type=shared.MAILS, nargs=-1, metavar="[PATH]...")
@shared.store_option
@json_option
def forget(paths: tuple[str, ...], store: str, as_json: bool) -> None:
    """Undo the learning of the mails at PATH, or on standard input.

    \b
    Example:
      minrisk mail forget mistake.eml
    """
    from minrisk.mail import learning

    shared.require_store(store)
    shared.check_paths(paths or "-")
    result = learning.forget(store, shared.messages_at(paths or "-"))
    words = f"{result.forgotten:,} forgotten, {result.unchanged:,} not known"
    show(result._asdict(), as_json, words)
