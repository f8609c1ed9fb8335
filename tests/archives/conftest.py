from tests.evidence.conftest import cast, lease, outside

__all__ = ["cast", "lease", "outside"]
