import pytest

from hemicycle.core.errors import InputError
from hemicycle.documents import isolation
from hemicycle.documents.reading import read_bytes
from tests.documents.samples import pdf

FAULTY = """
import ctypes, os, time
from hemicycle.documents import readers

usual = readers.content_of

def content_of(name, *others):
    if name == "crash.pdf":
        ctypes.string_at(0)
    if name == "keys.pdf":
        return readers.Content(" ".join(os.environ))
    held = b"x" * 400 * 1024**2 if name == "large.pdf" else None
    time.sleep(600 if name in ("large.pdf", "slow.pdf") else 0)
    return usual(name, *others)

readers.content_of = content_of
"""


@pytest.fixture(autouse=True)
def faulty_reader(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(FAULTY)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    isolation.dismiss()
    yield
    isolation.dismiss()


@pytest.mark.parametrize(
    ("name", "limits", "cause"),
    [
        ("crash.pdf", {}, "it crashed the program that reads its format"),
        ("large.pdf", {"MOST_MEMORY": 300 * 1024**2}, "over the limit of 300 MB of memory"),
        ("slow.pdf", {"MOST_SECONDS": 1}, "over the limit of 1 seconds"),
    ],
)
def test_a_bad_file_costs_only_itself(name, limits, cause, monkeypatch):
    with monkeypatch.context() as patch:
        for limit, value in limits.items():
            patch.setattr(isolation, limit, value)
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            read_bytes(name, pdf(["Hello"]))
    assert read_bytes("next.pdf", pdf(["Hello"])).text.strip() == "Hello"


def test_the_reader_is_given_no_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    names = read_bytes("keys.pdf", pdf(["Hello"])).text.split()
    assert ("PYTHONPATH" in names, "OPENAI_API_KEY" in names) == (True, False)
