"""ge-compile: compiles a model, and saves it as a `.gem` file."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from ge_mlir.api.model import build
from ge_mlir.tools import command


def _job(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    output = args.output or Path(args.model).resolve().stem + ".gem"
    command.refuse_overwriting(parser, output, args.model)
    keywords = command.option_keywords(parser, args)
    with command.progress() as progress:
        model = build(args.model, keywords, progress)
        progress(f"writing {output}")
        model.save(output)
    print(f"wrote {output}\n{model.summary}")


def main(argv: Sequence[str] | None = None) -> int:
    parser = command.new_parser("ge-compile", "Compile a model, and save it as a .gem file.")
    parser.add_argument("model", help="a model file or IR text")
    parser.add_argument("-o", "--output", metavar="OUT.gem", help="default: the model's name, here")
    command.add_option_flags(parser)
    return command.run_command(parser, _job, argv)
