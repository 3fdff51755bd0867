"""The inside of a Classifier, for the layers above: the one part of a model that changes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from bayesgate.distributed.devices import is_chief
from bayesgate.model.state import State
from bayesgate.storage.folder import ModelFolder
from bayesgate.storage.manifest import Manifest
from bayesgate.storage.snapshot import Snapshot
from bayesgate.types import OptionValues, PathLike


@dataclass
class Handle:
    """A change swaps `state` at its end, so a failure changes nothing and readers need no lock."""

    state: State
    saved: dict[Path, Manifest] = field(default_factory=dict)  # what each folder last got or gave

    @classmethod
    def open(cls, path: PathLike, options: OptionValues) -> Self:
        folder = ModelFolder(path)
        snapshot = Snapshot(*folder.open())
        for blob in snapshot.blobs.values():
            blob.verify()
        return cls(State.restore(snapshot, options), {folder.path: snapshot.manifest})

    @property
    def title(self) -> str:
        """For a page: the name of the model's folder, if it has one, and what the model is."""
        settings = self.state.settings
        kind = f"{settings.method} on {settings.backbone.name}"
        return f"{list(self.saved)[-1].name} ({kind})" if self.saved else kind

    def save(self, path: PathLike, overwrite: bool) -> None:
        folder, snapshot = ModelFolder(path), self.state.snapshot
        if is_chief():
            folder.save(snapshot.manifest, snapshot.blobs, self.saved.get(folder.path), overwrite)
        self.saved[folder.path] = snapshot.manifest
