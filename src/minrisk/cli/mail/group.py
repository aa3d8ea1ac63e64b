"""`minrisk mail`: the spam filter's commands."""

import click

from minrisk.cli.mail import evaluate, judge, learn, upkeep

_USING = learn.learn, learn.forget, judge.check, judge.filter_, evaluate.evaluate
_UPKEEP = upkeep.stats, upkeep.prune, upkeep.dump, upkeep.restore, upkeep.import_


@click.group(commands=[*_USING, *_UPKEEP])
def mail() -> None:
    """Filter spam.

    \b
    Example:
      minrisk mail learn --spam ~/Maildir/.Junk --ham ~/Maildir
      minrisk mail check --explain suspicious.eml
    """
