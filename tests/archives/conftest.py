from tests.protocols.conftest import cast, lease, outside
from tests.server.conftest import served

__all__ = ["cast", "lease", "outside", "served"]
