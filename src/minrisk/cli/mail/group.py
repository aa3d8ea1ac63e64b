"""`minrisk mail`: the spam filter's commands."""

import click

from minrisk.cli.mail import evaluate, judge, learn, upkeep


@click.group(
    commands=[
        learn.learn,
        learn.forget,
        judge.check,
        judge.filter_,
        evaluate.evaluate,
        upkeep.stats,
        upkeep.prune,
        upkeep.dump,
        upkeep.restore,
        upkeep.import_,
    ]
)
def mail() -> None:
    """Filter spam.

    \b
    Example:
      minrisk mail learn --spam ~/Maildir/.Junk --ham ~/Maildir
      minrisk mail check --explain suspicious.eml
    """
