"""The bodies of the requests that a server takes."""

import base64
import re
from itertools import accumulate, pairwise
from typing import Annotated, Any

from pydantic import ConfigDict, Field, model_validator

from hemicycle.core import limits
from hemicycle.core.attachment import AlreadyRead, Attachment, Folder, Held
from hemicycle.core.data import Data
from hemicycle.core.errors import InputError
from hemicycle.core.model_spec import Effort
from hemicycle.core.request import (
    Amount,
    Critic,
    Decide,
    Length,
    Level,
    Mode,
    Passes,
    Probability,
    Protocol,
    Repeats,
    Rounds,
)
from hemicycle.core.source import Document, Image
from hemicycle.core.text import one_line, storable

_MOST_NAMES = 1000
"""Only keeps absurd lists from being read. The real limits have messages of their own."""
_NAME_CHARACTERS = 8192
_REMARK_CHARACTERS = 10_000


class Body(Data):
    # A misspelt `budget` that was ignored would cost money. FastAPI's first use of a deferred body warns.
    model_config = ConfigDict(extra="forbid", defer_build=False)


_Name = Annotated[str, Field(min_length=1, max_length=_NAME_CHARACTERS)]
_Remark = Annotated[str, Field(max_length=_REMARK_CHARACTERS)]


class ImageBody(Body):
    """A PNG or a JPEG."""

    page: Annotated[int, Field(ge=1)] = 1
    data: Annotated[str, Field(max_length=limits.IMAGE_BYTES * 4 // 3 + 4)]
    """In base64."""

    def as_image(self, name: str) -> Image:
        kind = {"iVBO": "png", "/9j/": "jpeg"}.get(self.data[:4])
        if not kind or len(self.data) % 4 or not re.fullmatch(r"[A-Za-z0-9+/]*={0,2}", self.data):
            raise InputError(f"An image of {one_line(name, 80)} is no PNG or JPEG in base64. Send the file as `data`.")
        return Image(page=self.page, media_type=f"image/{kind}", data=self.data)


class DocumentBody(Body):
    """What the caller has already read: either its `text`, or the text of each of its `pages`."""

    title: _Name | None = None
    text: str | None = None
    pages: Annotated[list[str], Field(max_length=limits.MAX_PAGES)] | None = None
    caveats: Annotated[list[_Remark], Field(max_length=_MOST_NAMES)] = []
    has_lines: bool = False
    slides: bool = False
    ocr_pages: Annotated[list[int], Field(max_length=limits.MAX_PAGES)] = []
    images: Annotated[list[ImageBody], Field(max_length=limits.MAX_IMAGES)] = []
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None = None

    @classmethod
    def of(cls, document: Document) -> "DocumentBody":
        pages = [document.text[start:end] for start, end in pairwise([*document.page_starts, len(document.text)])]
        # Unchecked, so that what is past a limit is refused by the server, in words.
        return cls.model_construct(
            title=document.title or None,
            text=None if pages else document.text,
            pages=pages or None,
            caveats=document.caveats,
            has_lines=document.has_lines,
            slides=document.slides,
            ocr_pages=document.ocr_pages,
            images=[ImageBody.model_construct(page=image.page, data=image.data) for image in document.images],
            sha256=document.sha256 or None,
        )

    def already_read(self, name: str) -> AlreadyRead:
        if (self.text is None) == (self.pages is None):
            raise InputError(f"The `document` of {one_line(name, 80)} needs either `text` or `pages`. Give only one.")
        # The last word of a page must not run into the first of the next.
        pages = [f"{page}\n\n" if page and not page.endswith("\n") else page for page in self.pages or ()]
        document = Document(
            title=storable(self.title or name),
            address=storable(name),
            text=storable(self.text or "".join(pages)),
            sha256=self.sha256 or "",
            page_starts=list(accumulate(map(len, pages), initial=0))[:-1],
            pages_without_text=[number for number, page in enumerate(pages, 1) if not page],
            has_lines=self.has_lines,
            slides=self.slides,
            ocr_pages=self.ocr_pages,
            images=[image.as_image(name) for image in self.images],
            caveats=[storable(caveat) for caveat in self.caveats],
        )
        return AlreadyRead(name, document)


class FileBody(Body):
    """One of `text`; `data` in base64, which is read as the extension of `name` says; and `document`."""

    name: _Name
    text: str | None = None
    data: str | None = None
    document: DocumentBody | None = None

    def file(self) -> Attachment | AlreadyRead:
        name = one_line(self.name, 80)
        if [self.text, self.data, self.document].count(None) != 2:
            raise InputError(f"The attachment {name} needs either `text` or `data`, or a `document`. Give one of them.")
        if self.document is not None:
            return self.document.already_read(self.name)
        if self.data is None:
            return Attachment(self.name, storable(self.text or ""))
        try:
            # The `base64` command wraps its lines.
            return Attachment(self.name, base64.b64decode(self.data.replace("\n", "").replace("\r", ""), validate=True))
        except ValueError:
            raise InputError(f"The `data` of {name} is not base64. Encode it, or send `text`.") from None


class AttachmentBody(FileBody):
    """A file, as `text`, `data` in base64 or `document`; or a folder, as its `files` and what was `skipped`."""

    files: Annotated[list[FileBody], Field(max_length=limits.FOLDER_FILES)] | None = None
    skipped: Annotated[list[_Remark], Field(max_length=limits.FOLDER_ENTRIES)] = []

    def attachment(self) -> Held:
        name = one_line(self.name, 80)
        if self.files is None:
            if self.skipped:
                raise InputError(f"The attachment {name} has `skipped`, which is for a folder. Give its `files` too.")
            return self.file()
        if (self.text, self.data, self.document) != (None, None, None):
            raise InputError(f"The folder {name} has content beside its `files`. Make that one of them.")
        return Folder(self.name, [body.file() for body in self.files], self.skipped)


class SeatBody(Data):
    provider: str | None = None
    """Not used: the model's id says which it is."""
    model: str


class ConfigBody(Data):
    """AdviceRoom's spelling of some options. Other keys are ignored, unless they name a top-level option."""

    max_rounds: Rounds | None = None
    tools_enabled: bool | None = None
    synthesizer_model: str | None = None
    mode: Mode | None = None

    @model_validator(mode="before")
    @classmethod
    def _refuse_misplaced(cls, given: Any) -> Any:
        """A `budget` or a `private` that was ignored here would cost money or a secret."""
        options = {*NewDebate.model_fields, "file", "no_questions"} - {*cls.model_fields}
        if isinstance(given, dict) and (misplaced := sorted(options & given.keys())):
            names = ", ".join(f"`{name}`" for name in misplaced)
            raise ValueError(f"should not hold {names}: such options go at the top level of the body")
        return given


_Names = Annotated[list[str], Field(max_length=_MOST_NAMES)]
_Personas = Annotated[dict[str, str], Field(max_length=_MOST_NAMES)]


class NewDebate(Body):
    """A question and its options, named as in Python. Null leaves the choice to the server's settings."""

    question: str
    protocol: Protocol = "debate"
    models: _Names | None = None
    judge: _Names | str | None = None
    persona: _Personas | None = None
    mode: Mode | None = None
    rounds: Rounds | None = None
    choices: _Names | None = None
    decide: Decide | None = None
    attachments: Annotated[list[AttachmentBody], Field(max_length=limits.MAX_ATTACHMENTS)] | None = None
    follow_up: str | None = None
    language: str | None = None
    length: Length | None = None
    effort: Effort | None = None
    instructions: str | None = None
    no_tools: bool = False
    ask_user: bool = False
    web: bool = False
    private: bool = False
    allow: _Names | None = None
    budget: Amount | None = None
    deadline: Amount | None = None
    seed: Annotated[int, Field(ge=0, le=limits.MAX_SEED)] | None = None
    level: Level | None = None
    require_sources: bool | None = None
    critic: Critic | None = None
    passes: Passes | None = None
    no_fact_check: bool = False
    repeats: Repeats | None = None
    calibration: str | None = None
    min_probability: Probability | None = None
    escalate: bool = False
    participants: Annotated[list[SeatBody], Field(max_length=_MOST_NAMES)] | None = None
    persona_overrides: _Personas | None = None
    config: ConfigBody | None = None

    def options(self) -> dict[str, Any]:
        """As `Chamber.create` takes them."""
        translated = {"question", "attachments", "ask_user", "participants", "persona_overrides", "config"}
        options = {name: value for name, value in self if name not in translated and value is not None}
        for name, (spelling, value) in self._other_spellings().items():
            if value and options.get(name) and options[name] != value:
                raise InputError(f"`{name}` and `{spelling}` set the same thing, and differ. Give only one of them.")
            if value:
                options[name] = value
        files = [body.attachment() for body in self.attachments or ()]
        return options | {"no_questions": not self.ask_user, "file": files}

    def _other_spellings(self) -> dict[str, tuple[str, object]]:
        config = self.config or ConfigBody()
        return {
            "models": ("participants", [seat.model for seat in self.participants or ()]),
            "persona": ("persona_overrides", self.persona_overrides),
            "rounds": ("config.max_rounds", config.max_rounds),
            "judge": ("config.synthesizer_model", config.synthesizer_model),
            "mode": ("config.mode", config.mode),
            "no_tools": ("config.tools_enabled", config.tools_enabled is False),
        }


class AnswerBody(Body):
    answer: str | None
    """Null lets the debate go on without one."""
