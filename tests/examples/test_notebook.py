import os
import tempfile
from pathlib import Path

import nbformat
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient

from tests.loopback.exchange import card

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_notebook_runs_in_a_real_kernel(bench, server, monkeypatch):
    def triage(asked):
        return card({"topic": "bug" if asked.model == "b" and "Polish" in asked.last else "billing", "urgent": True})

    server.usually = triage
    notebook = nbformat.read(EXAMPLES / "label-a-table.ipynb", 4)
    with tempfile.TemporaryDirectory() as folder:
        for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
            monkeypatch.setenv(name, folder)
        kernel = AsyncKernelManager(transport="ipc", ip=os.path.join(folder, "kernel"))
        NotebookClient(notebook, kernel, timeout=120, resources={"metadata": {"path": str(EXAMPLES)}}).execute(
            cleanup_kc=True
        )
    debate, value, _, doubtful = (cell.outputs[-1].data for cell in notebook.cells if cell.get("outputs"))
    assert ("<td>topic</td>" in debate["text/html"], len(debate["text/plain"]) < 300) == (True, True)
    assert value["text/plain"] == "Triage(topic='billing', urgent=True)"
    assert ("Polish" in doubtful["text/html"], "dark mode" in doubtful["text/html"], len(server.requests)) == (
        True,
        False,
        42,
    )
