"""What the commands share: their flags, their exit statuses, and how they report."""

import argparse
import difflib
import io
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from ge_mlir.api.extending.plugins import load_installed_plugins, load_plugin
from ge_mlir.api.files.input_files import files_in
from ge_mlir.core.errors import GeError
from ge_mlir.core.options.table import OPTIONS, TOPICS, Options
from ge_mlir.core.version import VERSION

_INTERRUPTED = 130


def new_parser(name: str, usage: str, description: str) -> argparse.ArgumentParser:
    """`usage` is written out, as argparse's own would put every flag ahead of each error."""
    parser = argparse.ArgumentParser(
        prog=name,
        usage=f"{name} {usage} [options] [--help]",
        description=description,
        formatter_class=partial(argparse.HelpFormatter, max_help_position=32),
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"ge-mlir {VERSION}")
    parser.add_argument(
        "--plugin",
        action="append",
        default=[],
        metavar="FILE.py",
        help="load your own passes and ops from this file; may be repeated",
    )
    return parser


def add_option_flags(parser: argparse.ArgumentParser) -> None:
    for topic, options in TOPICS.items():
        add = parser.add_argument_group(topic).add_argument
        for keyword, info in options.items():
            flag = "--" + keyword.replace("_", "-")
            if info.is_flag:
                add(flag, action=argparse.BooleanOptionalAction, help=info.help)
            else:
                add(flag, metavar="VALUE", help=info.help)
            if info.atc_flag:
                add(info.atc_flag, dest=keyword, help=argparse.SUPPRESS)


def add_graph_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("which graph of the model")
    group.add_argument("--signature", metavar="KEY", help="of a SavedModel")
    group.add_argument("--tags", metavar="TAG,...", help="of a SavedModel's meta graph")
    for flag, role in (("--feed", "an input"), ("--fetch", "an output")):
        text = f"cut the graph there, and make it {role}; may be repeated"
        group.add_argument(flag, action="append", metavar="TENSOR", help=text)


def graph_choices(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords for `load` that were given."""
    tags = None if args.tags is None else args.tags.split(",")
    given = {"inputs": args.feed, "outputs": args.fetch, "signature": args.signature, "tags": tags}
    return {keyword: value for keyword, value in given.items() if value is not None}


def option_keywords(parser: argparse.ArgumentParser, args: argparse.Namespace) -> dict[str, object]:
    """The options that were given. A wrong value is wrong usage."""
    keywords = {name: value for name in OPTIONS if (value := getattr(args, name)) is not None}
    try:
        Options().updated(keywords)
    except GeError as error:
        parser.error(str(error))
    return keywords


def refuse_overwriting(
    parser: argparse.ArgumentParser, output: str | None, *inputs: str | None
) -> None:
    existing = [path for path in inputs if path and os.path.isfile(path)]
    if output and os.path.isfile(output) and any(os.path.samefile(output, p) for p in existing):
        parser.error(f"the output '{output}' would overwrite an input")


def refuse_clashes(
    parser: argparse.ArgumentParser, outputs: Sequence[str | None], *inputs: str | None
) -> None:
    """Find what is wrong with several output files before the work is done."""
    paths = [Path(output) for output in outputs if output]
    for path in paths:
        refuse_overwriting(parser, str(path), *inputs)
        if not path.parent.is_dir():
            raise GeError(f"cannot write '{path}': its folder does not exist")
    files = [path.resolve() for path in paths if not path.is_char_device()]
    if len(set(files)) < len(files):
        parser.error("each output needs a file of its own")


def add_input_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-i",
        "--input",
        action="append",
        metavar="IN.npz",
        help="also .npy, .pb, .bin, NAME=FILE or a folder; may be repeated (default: random)",
    )
    parser.add_argument("--seed", type=_natural, default=0, help="of the random inputs")


def input_files(args: argparse.Namespace) -> list[str]:
    return [str(path) for entry in args.input or () for _, path in files_in(entry)]


def _natural(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def note(message: str) -> None:
    print(message, file=sys.stderr)


@contextmanager
def progress() -> Iterator[Callable[[str], object]]:
    """On a terminal, a line that says what is being done and then disappears."""
    if not sys.stderr.isatty():
        yield lambda doing: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(file=sys.stderr).status("") as status:
        yield lambda doing: status.update(Text(doing))


def _parse(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> argparse.Namespace:
    args, unknown = parser.parse_known_args(argv)
    if unknown:
        flags = re.findall(r"--[\w-]+", parser.format_help())
        close = difflib.get_close_matches(unknown[0].partition("=")[0], flags, n=1, cutoff=0.8)
        hint = f"\n  hint: did you mean {close[0]}?" if close else ""
        parser.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
    return args


def _discard_output() -> None:
    """What standard output cannot take would fail again, with a traceback, as Python exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def run_command(
    parser: argparse.ArgumentParser,
    job: Callable[[argparse.ArgumentParser, argparse.Namespace], int | None],
    argv: Sequence[str] | None,
) -> int:
    """The exit status: 0 when done, 1 for a bad model or input, 2 for wrong usage."""
    sys.stdout = sys.stdout or io.StringIO()  # it is None if the shell has closed it
    args = _parse(parser, argv)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
        try:
            load_installed_plugins()
            for path in args.plugin:
                load_plugin(path)
            status = job(parser, args) or 0
            sys.stdout.flush()
            return status
        except GeError as error:
            note(error.report())
        except MemoryError:
            note("error: the host is out of memory")
        except BrokenPipeError:  # the reader has seen enough, as `head` does
            _discard_output()
        except OSError as error:
            _discard_output()
            subject = f"'{error.filename}'" if error.filename else "cannot write the output"
            note(f"error: {subject}: {error.strerror or error}")
        except KeyboardInterrupt:
            return _INTERRUPTED
    return 1
