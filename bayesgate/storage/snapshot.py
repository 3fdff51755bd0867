"""A whole model as a value: its manifest, and the open files that the manifest names."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from bayesgate.errors import ModelError
from bayesgate.storage.blob import Blob
from bayesgate.storage.knowledge import Knowledge, Task
from bayesgate.storage.ledger import Ledger
from bayesgate.storage.manifest import FORMAT_VERSION, Manifest, TaskRecord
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
            Task(**{**task.content(), "files": opened(task.files)}) for task in self.manifest.tasks
        ]
        return Knowledge(tuple(tasks), opened(self.manifest.shared), self.manifest.class_order)

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.manifest, self.blobs)

    def __reduce__(self) -> tuple[object, ...]:
        return Snapshot, (self.manifest, dict(self.blobs))

    def changed(self, new_blobs: Iterable[Blob] = (), **fields: object) -> "Snapshot":
        """A snapshot with other manifest fields, which lets go of the files it no longer needs."""
        manifest = self.manifest.model_copy(update={**fields, "format_version": FORMAT_VERSION})
        classes = {label for task in manifest.tasks for label in task.classes}
        order = tuple(label for label in manifest.class_order if label in classes)
        manifest = manifest.model_copy(update={"class_order": order}).without_stale_calibration()
        blobs = {**self.blobs, **{blob.digest: blob for blob in new_blobs}}
        return Snapshot(manifest, {digest: blobs[digest] for digest in manifest.digests()})

    def with_shared(self, files: Mapping[str, Arrays]) -> "Snapshot":
        blobs = {name: Blob.of_arrays(arrays) for name, arrays in files.items()}
        digests = {name: blob.digest for name, blob in blobs.items()}
        return self.changed(blobs.values(), shared=self.manifest.shared | digests)

    def with_task(self, record: TaskRecord, blobs: Iterable[Blob] = ()) -> "Snapshot":
        """In place of the task with its id, or after the others."""
        tasks = {task.lineage.id: task for task in (*self.manifest.tasks, record)}
        forgotten = tuple(each for each in self.manifest.forgotten if each not in tasks)
        return self.changed(blobs, tasks=tuple(tasks.values()), forgotten=forgotten)

    def without(self, task_name: str, shared_names: Iterable[str] = ()) -> "Snapshot":
        dropped, identity = set(shared_names), self.manifest.task(task_name).lineage.id
        return self.changed(
            forgotten=tuple(sorted({*self.manifest.forgotten, identity})),
            tasks=tuple(task for task in self.manifest.tasks if task.name != task_name),
            shared={name: d for name, d in self.manifest.shared.items() if name not in dropped},
        )
