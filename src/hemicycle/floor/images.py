"""Adds the attachments' images to a prompt, for a model that takes them."""

import re
from collections.abc import Iterator
from dataclasses import replace

from hemicycle.core.call import Conversation
from hemicycle.core.limits import MAX_IMAGES
from hemicycle.floor.form import D, Speech
from hemicycle.rules.library import Library

_SOURCE = re.compile(r'<cited_source id="(S\d+)">\n(.*?)</cited_source>', re.DOTALL)


def illustrated(speech: Speech[D], library: Library) -> Speech[D]:
    """Each prompt comes first with the images of the pages that it shows; then without, in case they do not fit."""
    if not (speech.seat.model.takes_images and any(one.images for one in library.documents.values())):
        return speech

    def prompts() -> Iterator[Conversation]:
        for prompt in speech.prompts():
            if (fuller := _with_images(prompt, library)) != prompt:
                yield fuller
            yield prompt

    return replace(speech, prompts=prompts)


def _with_images(prompt: Conversation, library: Library) -> Conversation:
    messages, seen = [], set[tuple[str, int]]()
    for message in prompt:
        images, names = [], []
        for name, shown in _SOURCE.findall(message.text) if message.role == "user" else ():
            document = library.documents.get(name)
            for rank, image in enumerate(document.images if document and document.kind == "attachment" else ()):
                paged = bool(document and document.page_starts)
                if (
                    (not paged or f"[page {image.page}]" in shown)
                    and (name, rank) not in seen
                    and len(seen) < MAX_IMAGES
                ):
                    seen.add((name, rank))
                    images.append(image)
                    names.append(f"{name} p. {image.page}" if paged else name)
        caption = f"This message's images are material too. In order, they are from: {', '.join(names)}.\n\n"
        messages.append(replace(message, text=caption + message.text, images=tuple(images)) if images else message)
    return tuple(messages)
