"""A whole model as a value: its manifest, and the open files that the manifest names."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from bayesgate.errors import ModelError
from bayesgate.storage.blob import Blob
from bayesgate.storage.knowledge import Knowledge, Task
from bayesgate.storage.manifest import Manifest
from bayesgate.types import Arrays


class _Files(dict[str, Blob]):
    def __missing__(self, name: str) -> Blob:
        raise ModelError(f"the model is damaged: it lacks its file {name!r}")


@dataclass(frozen=True, eq=False)
class Snapshot:
    manifest: Manifest
    blobs: Mapping[str, Blob]

    @cached_property
    def knowledge(self) -> Knowledge:
        def opened(digests: Mapping[str, str]) -> dict[str, Blob]:
            return _Files({name: self.blobs[digest] for name, digest in digests.items()})

        tasks = [
            Task(**{**dict(task), "files": opened(task.files)}) for task in self.manifest.tasks
        ]
        return Knowledge(tuple(tasks), opened(self.manifest.shared))

    def changed(self, new_blobs: Iterable[Blob] = (), **fields: object) -> "Snapshot":
        """A snapshot with other manifest fields, which lets go of the files it no longer needs."""
        manifest = self.manifest.model_copy(update=fields).without_stale_calibration()
        blobs = {**self.blobs, **{blob.digest: blob for blob in new_blobs}}
        return Snapshot(manifest, {digest: blobs[digest] for digest in manifest.digests()})

    def with_shared(self, files: Mapping[str, Arrays]) -> "Snapshot":
        blobs = {name: Blob.of_arrays(arrays) for name, arrays in files.items()}
        digests = {name: blob.digest for name, blob in blobs.items()}
        return self.changed(blobs.values(), shared=self.manifest.shared | digests)

    def without(self, task_name: str, shared_names: Iterable[str]) -> "Snapshot":
        dropped = set(shared_names)
        return self.changed(
            tasks=tuple(task for task in self.manifest.tasks if task.name != task_name),
            shared={name: d for name, d in self.manifest.shared.items() if name not in dropped},
        )
