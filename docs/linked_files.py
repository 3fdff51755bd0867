"""A MkDocs hook: repository files that a page links to, such as result tables, join the site.

The links then work in the plain files and in the site, and a strict build checks them.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

_UPWARD_LINK = re.compile(r"(?<=\]\()\.\./[^)#\s]+")


def _outside(file: File, link: str) -> str | None:
    """The link's path from the repository's root, if it leaves the docs."""
    path = posixpath.normpath(posixpath.join(posixpath.dirname(file.src_uri), link))
    return path.removeprefix("../") if path.startswith("../") else None


def on_files(files: Files, config: MkDocsConfig) -> None:
    root = Path(config.docs_dir).parent
    linked = {
        _outside(file, link)
        for file in files.documentation_pages()
        for link in _UPWARD_LINK.findall(file.content_string)
    }
    for path in linked:
        if path and (root / path).is_file():
            files.append(
                File.generated(
                    config,
                    f"repository/{path}",
                    abs_src_path=str(root / path),
                    inclusion=InclusionLevel.NOT_IN_NAV,
                )
            )


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    def inside(link: re.Match[str]) -> str:
        path = _outside(page.file, link[0])
        here = posixpath.dirname(page.file.src_uri) or "."
        return posixpath.relpath(f"repository/{path}", here) if path else link[0]

    return _UPWARD_LINK.sub(inside, markdown)
