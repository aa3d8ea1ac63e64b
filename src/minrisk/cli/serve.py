"""`minrisk serve`: a model behind HTTP."""

import os
from functools import partial
from pathlib import Path

import click

from minrisk.cli.options import FILE, flag


@click.command()
@click.argument("model_file", metavar="MODEL", type=FILE)
@flag("--host ADDRESS", "Any but loopback needs a token in MINRISK_TOKEN.", default="127.0.0.1")
@flag("--port PORT", "0 takes a free one.", click.IntRange(0, 65535), default=8000)
@flag("--no-token", "Let anyone who can reach the address use the model.", is_flag=True)
def serve(model_file: Path, host: str, port: int, no_token: bool) -> None:
    """Answer POST /predict with MODEL's decisions, and show a page to try it at /.

    A replaced MODEL is taken up without a restart.

    \b
    Example:
      minrisk serve loans.minrisk --port 8000
    """
    from minrisk.output.export.exporting import require_extra

    require_extra("serve", "starlette", "uvicorn")
    from minrisk.output.server import running

    token = os.environ.get(running.TOKEN, "").strip() or None
    running.serve(model_file, host, port, token, no_token, partial(click.echo, err=True))
