"""A cache of fitted models. The recipe and the stored rows can always reproduce them.

Compiled code reads the arrays of trees, kernels and boosters without validating them. A cached
model is therefore signed with a per-user key, and one with another signature is never parsed.
"""

import hmac
import secrets
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

lazy import skops.io  # The import takes most of a second, which a fast refit avoids.

from unseen._version import __version__
from unseen.storage.registry.database import get_registry_path

_KEY_BYTES = 32
_SIGNATURE_BYTES = 32


@cache
def get_library_versions() -> dict[str, str]:
    """Return the versions of the libraries that can affect a fit."""
    libraries = ("numpy", "scipy", "polars", "scikit-learn", "lightgbm", "skops")
    return {"unseen": __version__} | {name: version(name) for name in libraries}


def dump_model(model: Any) -> bytes | None:
    """Return the serialized `model` followed by its signature, or None if it cannot be cached."""
    try:
        _ensure_signing_key()
        content = skops.io.dumps(model)
    except Exception:  # A user's estimator may hold any object.
        return None
    signature = _compute_signature(content)
    return None if signature is None else content + signature


def load_model(signed_content: bytes) -> Any | None:
    """Return the cached model, or None if this user did not sign it or it cannot be loaded."""
    content = signed_content[:-_SIGNATURE_BYTES]
    signature = signed_content[-_SIGNATURE_BYTES:]
    expected_signature = _compute_signature(content)
    if expected_signature is None or not hmac.compare_digest(expected_signature, signature):
        return None
    try:
        return skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))
    except Exception:  # A user's class may have changed since the model was cached.
        return None


def _compute_signature(content: bytes) -> bytes | None:
    try:
        key = _get_key_path().read_bytes()
    except OSError:
        return None
    return hmac.digest(key, content, "sha256") if len(key) == _KEY_BYTES else None


def _ensure_signing_key() -> None:
    path = _get_key_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
    if path.stat().st_size != _KEY_BYTES:
        path.write_bytes(secrets.token_bytes(_KEY_BYTES))


def _get_key_path() -> Path:
    return get_registry_path().with_name("models.key")
