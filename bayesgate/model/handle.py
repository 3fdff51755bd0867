"""The inside of a Classifier, for the layers above: the one part of a model that changes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from bayesgate.distributed.devices import is_chief
from bayesgate.model.state import State
from bayesgate.storage.blob import Blob
from bayesgate.storage.damage import find_damage, refuse_damage
from bayesgate.storage.folder import ModelFolder
from bayesgate.storage.manifest import Manifest
from bayesgate.storage.snapshot import Snapshot
from bayesgate.types import OptionValues, PathLike


@dataclass
class Handle:
    """A change swaps `state` at its end, so a failure changes nothing and readers need no lock."""

    state: State
    saved: dict[Path, Manifest] = field(default_factory=dict)  # what each folder last got or gave
    found_damaged: dict[Path, list[Blob]] = field(default_factory=dict)  # and may stay so there

    @classmethod
    def open(cls, path: PathLike, options: OptionValues, allow_damaged: bool = False) -> Self:
        folder = ModelFolder(path)
        snapshot = Snapshot(*folder.open())
        damage = find_damage(snapshot.manifest, snapshot.blobs)
        refuse_damage([] if allow_damaged else damage)
        damaged = {folder.path: [blob for blob in snapshot.blobs.values() if blob.damage]}
        return cls(State.restore(snapshot, options), {folder.path: snapshot.manifest}, damaged)

    def __reduce__(self) -> tuple[object, ...]:
        return Handle, (self.state, dict(self.saved))

    @property
    def title(self) -> str:
        """For a page: the name of the model's folder, if it has one, and what the model is."""
        settings = self.state.settings
        kind = f"{settings.method} on {settings.backbone.name}"
        return f"{list(self.saved)[-1].name} ({kind})" if self.saved else kind

    def save(self, path: PathLike, overwrite: bool) -> None:
        folder, snapshot = ModelFolder(path), self.state.snapshot
        passed_over = [] if overwrite else self.found_damaged.get(folder.path, [])
        blobs = {digest: b for digest, b in snapshot.blobs.items() if b not in passed_over}
        if is_chief():
            base = self.saved.get(folder.path)
            written = folder.save(snapshot.manifest, blobs, base, overwrite)
            if base is None and written != snapshot.manifest:  # it succeeds the model there
                snapshot = Snapshot(written, snapshot.blobs)
                self.state = State(snapshot, self.state.learner)
        self.saved[folder.path] = snapshot.manifest
