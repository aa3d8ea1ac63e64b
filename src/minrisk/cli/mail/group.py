"""`minrisk mail`: the group of the spam filter's commands.

Each command imports the filter only when it runs, so that `--help` is instant.
"""

import click

from minrisk.cli.mail.check_commands import check, filter_
from minrisk.cli.mail.evaluate_command import evaluate
from minrisk.cli.mail.imap_command import imap
from minrisk.cli.mail.learn_commands import forget, learn
from minrisk.cli.mail.store_commands import dump, import_, prune, restore, stats


@click.group(
    commands=[learn, forget, check, filter_, imap, evaluate, stats, prune, dump, restore, import_]
)
def mail() -> None:
    """Filter spam, with a filter that learns from your own mail.

    \b
    Example:
      minrisk mail learn --spam ~/Maildir/.Junk --ham ~/Maildir
      minrisk mail check --explain suspicious.eml
      minrisk mail imap imaps://ann@mail.example.org --watch
    """
