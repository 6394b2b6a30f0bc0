"""The results folder: one writer at a time, whole files only, and never a user's work replaced."""

import json
import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from desim.core.errors import InputError
from desim.experiments.inputs import file_digest
from desim.experiments.results import MANIFEST, read_manifest

_CLOCK_SLACK_S = 1.0  # files that were copied together can differ in age by about this much


class Folder:
    """Holds a folder's lock. New files are written to `staging`, and then published together."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._work = path / ".desim"
        self.checkpoints = self._work / "checkpoints"
        self.staging = self._work / "staging"
        self._journal = self._work / "pending.json"  # what is ours while the files are changing
        self._lock = FileLock(self._work / "lock", timeout=0)

    def __enter__(self) -> Self:
        self._made = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        self.checkpoints.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise InputError(
                f"another desim is writing to {self.path}; wait, or use --out"
            ) from None
        shutil.rmtree(self.staging, ignore_errors=True)
        self.staging.mkdir()
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.staging, ignore_errors=True)
        if not (self._journal.exists() or any(self.checkpoints.glob("*.done"))):
            shutil.rmtree(self._work, ignore_errors=True)
        self._lock.release()
        _remove_if_empty([self._work, *self._made])

    def stage(self, files: Mapping[str, str | bytes]) -> None:
        """Write text or bytes, by relative path, for `publish` to move into place."""
        for name, content in files.items():
            path = self.staging / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)

    def refuse_to_replace(self, names: Collection[str], keep: Collection[str] = ()) -> None:
        """Stop if replacing our old files with these would fail, or lose a user's work."""
        written = self._written()
        for name in sorted(written.keys() - keep):
            path = self.path / name
            if path.is_file() and file_digest(path) not in written[name]:
                raise InputError(
                    f"{path} has been edited since desim wrote it; move or delete it, "
                    "or use another folder"
                )
        for name in sorted({*written, *names} - {*keep}):
            folder = next(folder for folder in (self.path / name).parents if folder.is_dir())
            if not os.access(folder, os.W_OK | os.X_OK):
                raise InputError(f"{folder} is read-only; make it writable, or use another folder")
        for name in names:
            path = self.path / name
            in_the_way = [self.path / up for up in Path(name).parents if (self.path / up).is_file()]
            if name not in written and (path.exists() or path.is_symlink()):
                in_the_way.append(path)
            if in_the_way:
                raise InputError(f"{in_the_way[0]} was not written by desim; move it, or use --out")

    def publish(self, manifest: dict[str, Any], keep: Collection[str] = ()) -> None:
        """Replace all that desim wrote here, but for `keep`, with the staged files.

        The old manifest goes first and the new one comes last, so a folder with a manifest never
        mixes two experiments.
        """
        staged = {
            path.relative_to(self.staging).as_posix(): file_digest(path)
            for path in self.staging.rglob("*")
            if path.is_file()
        }
        self.refuse_to_replace(staged, keep)
        old = self._written()
        pending = {name: [*old.get(name, ()), digest] for name, digest in staged.items()}
        self._write_json(self._journal, old | pending)
        if not keep:
            (self.path / MANIFEST).unlink(missing_ok=True)
        for name in old.keys() - keep:
            (self.path / name).unlink(missing_ok=True)
            _remove_if_empty(self.path / parent for parent in Path(name).parents[:-1])
        for name in staged:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(self.staging / name, self.path / name)
        files = {name: old[name][-1] for name in old.keys() & keep} | staged
        self._write_json(self.path / MANIFEST, manifest | {"files": dict(sorted(files.items()))})
        self._journal.unlink()
        if not keep:
            shutil.rmtree(self.checkpoints)

    def _written(self) -> dict[str, list[str]]:
        """Each file that desim wrote here, with the digests that it may have if it is unedited."""
        written = json.loads(self._journal.read_bytes()) if self._journal.exists() else {}
        if (self.path / MANIFEST).exists():
            for name, digest in read_manifest(self.path)["files"].items():
                written.setdefault(name, []).append(digest or self._digest_unless_edited(name))
        root = self.path.resolve()
        return {
            name: digests
            for name, digests in written.items()
            if (root / name).resolve().is_relative_to(root)
        }

    def _digest_unless_edited(self, name: str) -> str:
        """Format 1 has no digests, but its manifest was written after all its other files."""
        path = self.path / name
        finished_s = (self.path / MANIFEST).stat().st_mtime + _CLOCK_SLACK_S
        is_unedited = path.is_file() and path.stat().st_mtime <= finished_s
        return file_digest(path) if is_unedited else "edited"

    def _write_json(self, path: Path, content: object) -> None:
        partial = self._work / "partial.json"
        partial.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", "utf-8")
        partial.replace(path)


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()
