"""Trained models in the data folder: `models/v1`, `models/v2` and so on, each a skops file and a manifest."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from importlib import metadata
from pathlib import Path
from typing import Any

import msgspec

from pulseward.core.errors import UserError, quoted
from pulseward.models.cad.curves import Curves
from pulseward.models.cad.model import SHIPPED, Manifest, RiskModel, shipped

_DISTRIBUTIONS = {"sklearn": ["scikit-learn"], "lightgbm": ["lightgbm"]}
_DISTRIBUTIONS["xgboost"] = ["xgboost-cpu", "xgboost"]
_OWN_TYPES = ["pulseward.models.cad.additive.AdditiveClassifier"]


class ModelFolder:
    def __init__(self, data_dir: Path) -> None:
        self._data_dir, self._folder = data_dir, data_dir / "models"

    def versions(self) -> list[str]:
        names = [path.name for path in self._folder.glob("v*") if re.fullmatch(r"v\d+", path.name)]
        return sorted(names, key=lambda name: int(name[1:]))

    def save(self, manifest: Manifest, estimator: Any, report: str) -> Path:
        import zipfile

        import skops.io

        saved = skops.io.dumps(estimator, compression=zipfile.ZIP_DEFLATED)
        version = f"v{max((int(name[1:]) for name in self.versions()), default=0) + 1}"
        libraries = {module: _installed(module) for module in _modules_in(saved)}
        manifest = msgspec.structs.replace(
            manifest, version=version, libraries=libraries, sha256=sha256(saved).hexdigest()
        )
        self._data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder.mkdir(exist_ok=True)
        # Whole or not at all: a running service may look at any moment.
        draft = Path(tempfile.mkdtemp(prefix=".draft-", dir=self._folder))
        (draft / "model.skops").write_bytes(saved)
        (draft / "manifest.json").write_bytes(msgspec.json.format(msgspec.json.encode(manifest)))
        (draft / "report.html").write_text(report, "utf-8")
        return draft.rename(self._folder / version)

    def manifest(self, name: str) -> Manifest:
        if name == SHIPPED:
            return shipped().manifest
        try:
            return msgspec.json.decode((self._find(name) / "manifest.json").read_bytes(), type=Manifest)
        except (OSError, msgspec.DecodeError):
            raise _unusable(name, "has no readable manifest") from None

    def load(self, name: str) -> RiskModel:
        """By version, or by the path of its folder."""
        if name == SHIPPED:
            return shipped()
        import skops.io

        from pulseward.models.papers.systems import TRUSTED_TYPES

        manifest, file = self.manifest(name), self._find(name) / "model.skops"
        if manifest.format != 1:
            raise _unusable(name, "is from a newer Pulseward")
        saved = file.read_bytes() if file.is_file() else b""
        if sha256(saved).hexdigest() != manifest.sha256:
            raise _unusable(name, "is damaged or cut short")
        for module, version in manifest.libraries.items():
            if _installed(module) != version:
                raise _unusable(
                    name, f"was saved with {module} {version}, and this installation has {_installed(module)}"
                )
        try:
            estimator = skops.io.loads(saved, trusted=[*TRUSTED_TYPES, *_OWN_TYPES])
            parameters = getattr(estimator, "parameters_", None)
            return RiskModel(manifest, Curves.from_parameters(parameters) if parameters else estimator)
        except Exception as error:
            raise _unusable(name, f"holds something that Pulseward does not load ({type(error).__name__})") from None

    def servable(self) -> Iterator[RiskModel]:
        """Those that can serve `cad_risk`."""
        for name in (SHIPPED, *self.versions()):
            with suppress(UserError):
                if self.manifest(name).clinical:
                    yield self.load(name)

    def _find(self, name: str) -> Path:
        if name in self.versions():
            return self._folder / name
        for folder in (Path(name), Path(name).parent) if Path(name).exists() else ():
            if (folder / "manifest.json").is_file():
                return folder
        raise UserError(f"there is no model {quoted(name)} in {self._folder}; `pulseward models list` shows them")


def _unusable(name: str, fault: str) -> UserError:
    return UserError(f"model {name} {fault}; train it again, or run `pulseward models rollback` if it is active")


def _modules_in(saved: bytes) -> list[str]:
    """The libraries whose objects it holds. Their inner layout may change between versions, without an error."""
    import io
    import zipfile

    schema = zipfile.ZipFile(io.BytesIO(saved)).read("schema.json").decode()
    return [module for module in _DISTRIBUTIONS if f'"__module__": "{module}' in schema]


def _installed(module: str) -> str:
    found = (each.version for name in _DISTRIBUTIONS.get(module, ()) for each in metadata.distributions(name=name))
    return next(found, "none")
