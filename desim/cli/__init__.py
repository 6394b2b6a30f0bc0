"""The command line. Heavy libraries load only once a command needs them."""

import _thread
import gc
import io
import os
import sys
import threading
from typing import TYPE_CHECKING, NoReturn

from desim.cli.parser import make_parser
from desim.core.errors import DesimError

if TYPE_CHECKING:
    from desim.experiments.scenario import Scenario


def main(scenario: Scenario | None = None) -> NoReturn:
    """Run `desim`; or, given a script's scenario, take the options of `desim run`."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal may lack ± or a site's script
    sys.unraisablehook = _repeat_lost_interrupt
    try:
        options = make_parser(scenario).parse_args()
        from desim.cli import commands

        getattr(commands, f"{options.command}_command")(options)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `desim list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except DesimError as error:
        if os.environ.get("DESIM_TRACEBACK"):
            raise
        _stop(str(error), 2)
    except OSError as error:
        _stop(f"{error.filename or 'cannot write the results'}: {error.strerror or error}", 2)
    except (KeyboardInterrupt, ImportError) as error:
        if not _is_interrupt(error):
            raise
        _stop("interrupted; the same command goes on from the finished work", 130)
    gc.freeze()  # spares a last search for garbage through every loaded module
    sys.exit(0)


def _is_interrupt(error: BaseException | None) -> bool:
    """Compiled libraries turn a Ctrl-C during their import into an ImportError."""
    return error is not None and (
        isinstance(error, KeyboardInterrupt) or _is_interrupt(error.__cause__ or error.__context__)
    )


def _repeat_lost_interrupt(lost: sys.UnraisableHookArgs) -> None:
    """Python drops a Ctrl-C that lands in a finaliser."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.01, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(lost)


def _stop(message: str, status: int) -> NoReturn:
    print("desim:", " ".join(message.splitlines()), file=sys.stderr)
    sys.exit(status)
