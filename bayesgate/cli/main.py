"""The `bayesgate` command: its sub-commands, and how failures and warnings reach the user."""

import io
import sys
import warnings

import click

from bayesgate.cli import (
    cache,
    calibrate,
    evaluate,
    export,
    forget,
    info,
    learn,
    merge,
    predict,
    search_layers,
    serve,
)
from bayesgate.cli.output import say
from bayesgate.errors import BayesGateError, BayesGateWarning, OptionError
from bayesgate.version import __version__

_INTERRUPTED = 130


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # a file name need not be UTF-8
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # other libraries' are not the user's to act on
            warnings.simplefilter("default", BayesGateWarning)
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}", error=True)
            try:
                return super().invoke(ctx)
            except BayesGateError as error:
                say(f"error: {error}", error=True)
                ctx.exit(2 if isinstance(error, OptionError) else 1)
            except KeyboardInterrupt:
                say("interrupted", error=True)
                ctx.exit(_INTERRUPTED)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    commands=[
        learn.learn,
        predict.predict,
        evaluate.evaluate,
        forget.forget,
        merge.merge,
        info.info,
        search_layers.command,
        calibrate.calibrate,
        serve.serve,
        export.export,
        cache.cache,
    ],
)
@click.version_option(__version__, prog_name="bayesgate")
def main() -> None:
    """Teach an image classifier new classes without the old images and without forgetting."""
