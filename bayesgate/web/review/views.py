"""What the page is told, as JSON."""

from collections import Counter
from pathlib import Path
from typing import Literal, TypeAlias

from bayesgate.web.review.decisions import CHECKED, SKIPPED
from bayesgate.web.review.labelling import Standing
from bayesgate.web.review.ranking import Section
from bayesgate.web.review.session import Session

Queue: TypeAlias = Literal["suggested", "clusters", "suspects", "decided", "class"]

_ANSWERS = 5
_UNREADABLE_SHOWN = 100


def overview(session: Session, now: Standing | None) -> dict[str, object]:
    images = session.collection
    general = {
        "model": _text(session.folder.path.name),
        "table": _text(session.table.path),
        "reading": session.reading,
        "read": images.read,
        "total": images.total,
        "problem": session.problem and _text(session.problem),
        "unreadable": len(images.unreadable),
        "causes": [_text(f"{p}: {cause}") for p, cause in images.unreadable[:_UNREADABLE_SHOWN]],
        "canUndo": session.labelling.can_undo,
    }
    if now is None:
        return general | {"revision": 0, "classes": [], "pending": 0, "decided": 0, "judged": 0}
    pending, waiting = now.pending(), now.ranking.open_by_class(now.settled())
    new = [name for name in Counter(pending.values()) if name and name not in waiting]
    agreed, judged = now.agreement()
    return general | {
        "revision": session.revision,
        "classes": [{"name": name, "open": waiting.get(name)} for name in (*waiting, *new)],
        "pending": len(pending),
        "decided": len(now.decisions),
        "agreed": agreed,
        "judged": judged,
    }


def queue(now: Standing, kind: Queue, label: str) -> list[Section]:
    ranking = now.ranking
    if kind == "suggested":
        sections = ranking.suggested(now.settled())
    elif kind == "clusters":
        sections = ranking.clusters(now.settled())
    elif kind == "class":
        sections = ranking.least_sure(label, now.settled())
    elif kind == "suspects":
        seen_again = {id for id, d in now.decisions.items() if d.action in (CHECKED, SKIPPED)}
        sections = ranking.suspect(now.labels(), seen_again)
    else:
        sections = [Section(list(now.decisions)[::-1])]
    return [section for section in sections if section.ids]


def card(session: Session, now: Standing, id: int) -> dict[str, object]:
    item, decision = session.collection.items[id], now.decisions.get(id)
    return {
        "id": id,
        "name": _text(Path(str(item.source.path)).name),
        "path": _text(item.source.path),
        "copies": len(item.keys) - 1,
        "answers": now.ranking.answers(id, _ANSWERS),
        "unknown": now.ranking.is_unknown(id),
        "label": now.label(id),
        "learned": id in now.ranking.learned,
        "action": decision and decision.action,
        "pending": now.is_pending(id),
    }


def _text(name: object) -> str:
    """A file's name need not be UTF-8."""
    return str(name).encode(errors="backslashreplace").decode()
