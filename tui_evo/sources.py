"""The package's version, and a digest that identifies its source code."""

import hashlib
from functools import cache
from pathlib import Path

__version__ = "3.0.0"
PACKAGE_DIRECTORY = Path(__file__).parent


@cache
def compute_source_digest(*packages: str) -> str:
    """Return the SHA-256 digest of the Python files in these subpackages, in hexadecimal."""
    paths = sorted(path for name in packages for path in (PACKAGE_DIRECTORY / name).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
