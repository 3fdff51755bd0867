"""The patient or slide of each image."""

import contextlib
import re
from collections.abc import Iterable, Sequence
from operator import methodcaller

from bayesgate.data.image_source import ImageSource
from bayesgate.data.layouts.folders import below
from bayesgate.data.regions.region import FilePart
from bayesgate.data.stores.headers import looked_up
from bayesgate.data.wording import some
from bayesgate.errors import DataError, ImageError, warn

_UNNAMED = "\0"


def groups_of(
    sources: Sequence[ImageSource],
    given: Sequence[str | None] | None,
    pattern: re.Pattern[str] | None,
    root: str = "",
) -> list[str] | None:
    """From the paths below `root` by `pattern`; else as `given`; else as DICOM files name them."""
    if pattern is not None:
        return _from_paths(sources, pattern, root)
    if given is not None:
        return with_own_groups(given)
    files = [*dict.fromkeys(each.whole for each in sources if each.whole.may_name_patient)]
    told = dict(zip(files, looked_up(methodcaller("patient"), files), strict=True))
    patients = [told.get(source.whole) for source in sources]
    if len(patients) > 1 and patients[0] and len(set(patients)) == 1:
        warn(
            f"all {len(patients)} DICOM files have one PatientID, or without one a single study, "
            "so they are one group, and none can be held out for validation; if they are of "
            "several patients, name those with `group_by` or in a table's group column"
        )
    return with_own_groups(patients) if any(patients) else None


def with_file_groups(
    sources: Sequence[ImageSource], groups: Sequence[str] | None, by_content: bool = True
) -> list[str] | None:
    """Regions that have no other group have their file's. Unless `by_content`, none is read."""
    names = [named(group) for group in groups or [""] * len(sources)]
    parts = {n: each.file for n, each in enumerate(sources) if isinstance(each, FilePart)}
    files = {sources[row].path: file for row, file in parts.items()}
    for row, source in enumerate(sources):  # A file may be labelled whole, beside its boxes.
        if not names[row] and (file := parts.get(row) or (source.path and files.get(source.path))):
            with contextlib.suppress(ImageError):
                own = file.digest()[:16] if by_content else source.path or id(file)
                names[row] = f"file {own}"
    return with_own_groups(names) if groups or any(names) else None


def with_own_groups(names: Iterable[str | None]) -> list[str]:
    """An image without a group becomes a group of its own."""
    return [named(name) or f"{_UNNAMED}{row}" for row, name in enumerate(names)]


def named(group: str | None) -> str | None:
    """The name, unless it is one that `with_own_groups` made up."""
    return group if group and not group.startswith(_UNNAMED) else None


def _from_paths(sources: Sequence[ImageSource], pattern: re.Pattern[str], root: str) -> list[str]:
    """The folders above the data are searched last, since their digits are no patient's."""
    whole = [source.path for source in sources if source.path]
    if len(whole) < len(sources):
        raise DataError("`group_by` needs paths, and some of the images have none")
    relative = [below(root, path) for path in whole]
    fewest = whole
    for paths in (relative, [path.rpartition("/")[2] for path in whole], whole):
        names = [_name(pattern.search(path)) for path in paths]
        if all(names):
            return names
        unmatched = [path for path, name in zip(whole, names, strict=True) if not name]
        fewest = min(fewest, unmatched, key=len)
        if len(unmatched) < len(whole) and not pattern.pattern.startswith("^"):
            break
    raise DataError(
        f"`group_by` {pattern.pattern!r} finds no group in {len(fewest)} of {len(whole)} paths: "
        f"{some(fewest)}; widen it, or leave those out with `exclude`"
    )


def _name(match: re.Match[str] | None) -> str:
    if match is None:
        return ""
    named = match.groupdict()
    parts = named.values() if named else match.groups() or [match[0]]
    return "/".join(filter(None, parts))
