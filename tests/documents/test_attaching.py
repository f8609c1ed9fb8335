import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from hemicycle.core.errors import InputError
from hemicycle.core.source import Attachment, Document
from hemicycle.documents import reading
from hemicycle.documents.attachments import is_url, read_attachments
from tests.documents.samples import pdf, png

KEY = "-----BEGIN " + "PRIVATE KEY-----\n" + "A" * 64


async def fetch(url):
    if "missing" in url:
        raise InputError(f"{url} was not found.")
    return Document(kind="page", title="Page", address=url, text="fetched")


async def attach(*given):
    return await read_attachments(given, fetch)


async def titles(*given):
    return [document.title for document in (await attach(*given)).documents]


def write(contents):
    for name, content in contents.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def test_only_http_strings_are_urls():
    given = ["https://a.org", "HTTP://a.org", "ftp://a.org", "http.md", Path("https://a.org"), None]
    assert list(map(is_url, given)) == [True, True, False, False, False, False]


async def test_attachments_keep_their_order():
    write({"a.md": "file"})
    given = [Attachment("b.html", "<p>as it is"), "https://a.org/c", Path("a.md"), Attachment("d.pdf", pdf(["page"]))]
    documents = (await attach(*given)).documents
    assert [document.text.strip() for document in documents] == ["<p>as it is", "fetched", "file", "page"]
    assert {document.kind for document in documents} == {"attachment"}


async def test_the_same_file_is_read_once():
    write({"notes/a.md": "a", "notes/b.md": "b"})
    os.symlink("notes/a.md", "link.md")
    url = "https://a.org"
    assert await titles("notes/a.md", "./notes/a.md", "link.md", "notes", "notes/", url, url) == [
        "a.md",
        "b.md",
        "Page",
    ]


async def test_a_tilde_is_the_home_folder(monkeypatch):
    write({"home/a.md": "a"})
    monkeypatch.setenv("HOME", os.path.join(os.getcwd(), "home"))
    assert (await attach("~/a.md")).documents[0].address == "~/a.md"


async def test_a_process_substitution_is_read_to_its_end():
    with await asyncio.to_thread(
        subprocess.Popen, [sys.executable, "-c", "print('+line\\n' * 50_000, end='')"], stdout=subprocess.PIPE
    ) as writer:
        (document,) = (await attach(f"/dev/fd/{writer.stdout.fileno()}")).documents
    assert (document.title, document.text) == ("piped input", "+line\n" * 50_000)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("absent.md", "absent.md: no such file"),
        ("empty.md", "empty.md: it is empty"),
        (os.devnull, "a device"),
        ("", "path of an attachment is empty"),
        ("a\0b", "not a valid path"),
        ("ftp://a.org/b", "only http and https"),
        ("https://a.org/missing", "was not found"),
        ("pictures", r"every file in the folder was left out: pictures/a.png \(it is an image of only 8"),
        (Attachment("blank", " "), "blank: it holds no text"),
    ],
)
async def test_what_cannot_be_read_is_refused(given, said):
    write({"empty.md": "", "pictures/a.png": png()})
    with pytest.raises(InputError, match=said):
        await attach(given)


async def test_a_forbidden_file_is_refused_alone_and_skipped_in_a_folder(monkeypatch):
    def guarded(path, *arguments, **options):
        if path.endswith("locked.md"):
            raise PermissionError
        return open(path, *arguments, **options)

    # File modes do not stop root, which runs the tests in a container.
    monkeypatch.setattr(reading, "open", guarded, raising=False)
    write({"notes/locked.md": "a", "notes/b.md": "b"})
    assert (await attach("notes")).skipped == ["notes/locked.md (permission denied)"]
    with pytest.raises(InputError, match="permission denied"):
        await attach("notes/locked.md")


async def test_limits_are_given_with_the_value():
    with pytest.raises(InputError, match="21 attachments, and the limit is 20"):
        await attach(*(f"{number}.md" for number in range(21)))
    write({"big.txt": "", "empty.md": ""})
    os.truncate("big.txt", 3 * 1024**3)
    with pytest.raises(InputError, match="3,072 MB, and the limit is 25 MB"):
        await attach("https://a.org/missing", "empty.md", "big.txt")
    with pytest.raises(InputError, match=r"5,000,007 characters .* limit is 5,000,000"):
        await attach(Attachment("a", "a" * 2_500_000), Attachment("b", "b" * 2_500_000), "https://a.org")


async def test_a_folder_reports_all_that_it_leaves_out():
    write({"outside.md": "a", "p/.gitignore": "build/\n*.log\n!\n", "p/.git/config": "a", "p/build/a/b.md": "a"})
    write({"p/z.md": "a", "p/a.log": "a", "p/id_rsa": "a", "p/deploy.txt": KEY, "p/logo.png": png(), "p/empty.py": ""})
    write({"p/src/.gitignore": "!keep.log", "p/src/keep.log": "a", "p/src/scan.pdf": pdf([""])})
    os.symlink("../outside.md", "p/out.md")
    os.symlink(".git/config", "p/in.md")
    os.mkfifo("p/pipe")
    attached = await attach("p")
    assert [(one.title, one.address) for one in attached.documents] == [
        ("src/keep.log", "p/src/keep.log"),
        ("z.md", "p/z.md"),
    ]
    assert attached.skipped == [
        "p/a.log (ignored by .gitignore)",
        "p/build/ (ignored by .gitignore)",
        "p/deploy.txt (it holds a private key)",
        "p/id_rsa (it may hold a secret)",
        "p/in.md (a link to .git/config)",
        "p/logo.png (an image among other files, which is read only if it is attached by name)",
        "p/out.md (a link that leads outside the folder)",
        "p/pipe (not a regular file)",
        "p/src/scan.pdf (no page of this PDF has text)",
    ]


async def test_what_tools_generate_is_left_out_and_reported():
    write({"p/a.py": "a", "p/env/notes.md": "a", "p/node_modules/x/i.js": "a", "p/__pycache__/a.pyc": "a"})
    write({"p/py/pyvenv.cfg": "a", "p/py/lib/b.py": "a", "p/package-lock.json": "{}", "p/uv.lock": "a"})
    attached = await attach("p")
    assert [one.title for one in attached.documents] == ["a.py", "env/notes.md"]
    assert attached.skipped == [
        "p/__pycache__/ (generated by Python)",
        "p/node_modules/ (installed dependencies)",
        "p/package-lock.json (a lock file)",
        "p/py/ (a virtual environment)",
        "p/uv.lock (a lock file)",
    ]
    assert await titles("p/uv.lock", "p/node_modules") == ["uv.lock", "x/i.js"]


async def test_what_holds_nothing_is_not_reported():
    write({"p/__init__.py": "", "p/blank.md": " \n", "p/.keep": "", "p/.DS_Store": "a", "p/~$a.docx": "a"})
    with pytest.raises(InputError, match="only empty or housekeeping files"):
        await attach("p")
    write({"p/a.md": "a", "p/.env": "A=1"})
    assert (await attach("p")).skipped == ["p/.env (hidden)"]


async def test_the_repository_s_rules_reach_a_sub_folder_unless_they_ignore_it():
    write({".git/info/exclude": "mine.md", ".gitignore": "*.log\nbuild/", "build/a.md": "a"})
    write({"src/a.log": "a", "src/mine.md": "a", "src/b.md": "a"})
    assert await titles("src", "build") == ["b.md", "a.md"]


async def test_the_users_global_ignore_file_holds_in_a_repository():
    Path(os.environ["GIT_CONFIG_GLOBAL"]).with_name("ignore").write_text("*.private.md")
    write({"p/.git/HEAD": "a", "p/notes.private.md": "a", "p/b.md": "a"})
    assert await titles("p") == ["b.md"]


async def test_a_file_given_by_name_is_read_whatever_its_folder_says():
    write({"p/.env": "A=1", "p/a.md": "a"})
    attached = await attach("p", "p/.env")
    assert ([document.title for document in attached.documents], attached.skipped) == (["a.md", ".env"], [])


async def test_a_folder_has_a_limit_that_images_do_not_count_towards():
    write({f"p/{number}.md": "a" for number in range(500)} | {"p/a.png": png()})
    assert len(await titles("p")) == 500
    write({"p/more.md": "a"})
    with pytest.raises(InputError, match="501 files to read, and the limit is 500"):
        await attach("p")


def test_ctrl_c_does_not_wait_for_a_pipe():
    os.mkfifo("pipe")
    script = "import asyncio, hemicycle.documents.attachments as a; asyncio.run(a.read_attachments(['pipe'], None))"
    restore = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    # Opening the pipe returns once the child has opened it too.
    with subprocess.Popen([sys.executable, "-c", restore + script], stderr=subprocess.PIPE) as child, open("pipe", "w"):
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=60)[1].endswith(b"KeyboardInterrupt\n")


def test_importing_loads_no_format_library():
    script = "import sys, hemicycle.documents.attachments; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pypdfium2", "lxml", "docx", "openpyxl", "pathspec", "charset_normalizer"} & set(loaded)
