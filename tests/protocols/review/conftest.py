import pytest

from tests.protocols.review.panel import AFTER, BEFORE, Repository


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """The current folder. It has one commit, and an uncommitted change with two faults."""
    made = Repository(tmp_path / "project")
    made.commit({"app/db.py": BEFORE, "app/views.py": "def view(db, user):\n    require_admin(user)\n"})
    made.write({"app/db.py": AFTER})
    monkeypatch.chdir(made.folder)
    return made
