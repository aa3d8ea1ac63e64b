"""The `minrisk` command. Commands import their work only when run, so --help is instant."""

import errno
import os
import stat
import sys
from typing import Any

import click

from minrisk import __version__
from minrisk.base.errors import MinriskError
from minrisk.base.files.scratch import remove_leftovers
from minrisk.base.user_text import printable
from minrisk.cli.compare_command import compare
from minrisk.cli.deploy_commands import export, serve
from minrisk.cli.doubts_command import doubts
from minrisk.cli.evaluate_command import evaluate
from minrisk.cli.history_command import history
from minrisk.cli.inspect_command import inspect
from minrisk.cli.mail.group import mail
from minrisk.cli.monitor_command import monitor
from minrisk.cli.optimum_commands import headroom, optimum
from minrisk.cli.predict_command import predict
from minrisk.cli.sample_command import sample
from minrisk.cli.signals import ending_tidily
from minrisk.cli.streams import drop_output
from minrisk.cli.train_command import train
from minrisk.cli.update_commands import merge, update

_CLOSED_PIPE_IS_INVALID = sys.platform == "win32"  # A write to one gives EINVAL, not EPIPE.
_REFUSED = 2  # The exit code for bad input, which is also Click's.
_INTERRUPTED = 130  # The exit code that shells give for Ctrl-C.


def _is_closed_pipe(error: OSError) -> bool:
    """Return whether the error means that the reader of standard output has gone."""
    if _CLOSED_PIPE_IS_INVALID and error.errno == errno.EINVAL and error.filename is None:
        return stat.S_ISFIFO(os.fstat(1).st_mode)
    return isinstance(error, BrokenPipeError)


class _Commands(click.Group):
    """The group of all commands, which turns each expected failure into an exit code."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the commands in their given order, each with its whole first sentence."""
        rows = [
            (name, command.get_short_help_str(limit=sys.maxsize))
            for name, command in self.commands.items()
        ]
        with formatter.section("Commands"):
            formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command. A refusal prints one sentence, and no traceback."""
        remove_leftovers()
        try:
            with ending_tidily():
                result = super().invoke(ctx)
            sys.stdout.flush()
        except MinriskError as error:
            from minrisk.base.messages import sentence_of

            click.echo(f"Error: {printable(sentence_of(error).worded(flags=True))}", err=True)
            ctx.exit(_REFUSED)
        except KeyboardInterrupt:
            ctx.exit(_INTERRUPTED)
        except OSError as error:
            if _is_closed_pipe(error):  # The reader, such as `head`, has all it wants.
                drop_output()
                ctx.exit(0)
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            drop_output()
            click.echo("Error: The disk is full, so the output is cut short. Free space.", err=True)
            ctx.exit(_REFUSED)
        return result


@click.group(
    "minrisk",
    cls=_Commands,
    commands=[
        train,
        predict,
        inspect,
        monitor,
        compare,
        history,
        evaluate,
        sample,
        doubts,
        update,
        merge,
        export,
        serve,
        optimum,
        headroom,
        mail,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="minrisk")
def main() -> None:
    """Turn a table or a mailbox into the decisions with the least expected cost.

    \b
    Example:
      minrisk train loans.csv --target outcome --cost bad good 5 -o loans.minrisk
      minrisk predict loans.minrisk applications.csv -o decisions.csv
    """
