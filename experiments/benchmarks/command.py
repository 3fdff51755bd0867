"""`python -m experiments benchmark`: finds the benchmarks by their files, importing only one."""

import ast
import importlib
import sys
from pathlib import Path
from typing import NamedTuple

import click

_FOLDER = Path(__file__).parent


class Found(NamedTuple):
    module: str
    summary: str


def benchmarks() -> dict[str, Found]:
    """The modules, and packages' `__main__`, that define `main`."""
    found = {}
    for file in [*_FOLDER.glob("*.py"), *_FOLDER.glob("*/__main__.py")]:
        tree = ast.parse(file.read_bytes())
        if any(isinstance(node, ast.FunctionDef) and node.name == "main" for node in tree.body):
            parts = file.relative_to(_FOLDER).with_suffix("").parts
            summary = (ast.get_docstring(tree) or "").partition("\n")[0]
            found[parts[0]] = Found(".".join([__package__, *parts]), summary)
    return dict(sorted(found.items()))


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("name", required=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def benchmark(name: str | None, arguments: tuple[str, ...]) -> None:
    """Run the benchmark NAME and save its tables, or list the benchmarks."""
    known = benchmarks()
    if name is None:
        listing = click.HelpFormatter()
        listing.write_dl([(each, found.summary) for each, found in known.items()])
        return click.echo(listing.getvalue(), nl=False)
    if name not in known:
        raise click.ClickException(f"no benchmark {name!r}; there are: {', '.join(known)}")
    sys.argv[1:] = arguments
    importlib.import_module(known[name].module).main()
