"""An image: its text by OCR, and a copy that is small enough to send to a model."""

import base64
import io
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from hemicycle.core import marks
from hemicycle.core.limits import IMAGE_BYTES, IMAGE_PIXELS, IMAGE_SIDE, MAX_IMAGES
from hemicycle.documents import ocr
from hemicycle.documents.content import Content, OcrMissingError, Picture, UnreadableError, paged

NO_WORDS = marks.remark_on_an_image("it shows no text")
_FORMATS = ("PNG", "JPEG", "GIF", "TIFF", "BMP", "WEBP")
_LEAST_SIDE = 16


def read_image(raw: bytes, progress: Callable[[int, int], None]) -> Content:
    Image.MAX_IMAGE_PIXELS = None
    texts, pictures = [], []
    try:
        with Image.open(io.BytesIO(raw), formats=_FORMATS) as file:
            # A fax has pages. The frames of an animation are no pages.
            count = getattr(file, "n_frames", 1) if file.format == "TIFF" else 1
            _check(file, count)
            for number, frame in zip(range(1, count + 1), ImageSequence.Iterator(file), strict=False):
                _check(frame, count)
                progress(number - 1, count)
                image = _on_white(frame)
                texts.append(ocr.text_in(image) or NO_WORDS)
                pictures += [picture(image, number)] if number <= MAX_IMAGES else []
    except (UnidentifiedImageError, OSError, SyntaxError, EOFError):
        raise UnreadableError("it is a corrupt or incomplete image", "Save it again as PNG or JPEG") from None
    caveats = [ocr.CAVEAT.format("its text")] if set(texts) != {NO_WORDS} else []
    content = paged(texts, caveats) if count > 1 else Content(texts[0], caveats)
    return replace(content, ocr_pages=list(range(1, count + 1)), images=pictures)


def picture(image: Any, page: int) -> Picture:
    """Drawn again, so that it carries none of the file's metadata, such as where a photograph was taken."""
    small = image.copy()
    small.info.clear()
    small.thumbnail((IMAGE_SIDE, IMAGE_SIDE))
    for kind, options in (("png", {}), ("jpeg", {"quality": 85}), ("jpeg", {"quality": 50}), ("jpeg", {"quality": 15})):
        small.save(file := io.BytesIO(), kind, **options)
        if file.tell() <= IMAGE_BYTES:
            break
    return Picture(page=page, media_type=f"image/{kind}", data=base64.b64encode(file.getvalue()).decode())


def _check(image: Any, pages: int) -> None:
    width, height = image.size
    if width * height > IMAGE_PIXELS:
        raise UnreadableError(
            f"it has {width * height:,} pixels, and the limit is {IMAGE_PIXELS:,}", "Attach a smaller copy"
        )
    if min(width, height) < _LEAST_SIDE:
        raise UnreadableError(f"it is an image of only {width} by {height} pixels", "Attach a larger copy")
    if pages > ocr.MOST_PAGES:
        raise UnreadableError(
            f"it has {pages:,} pages, and the limit for OCR is {ocr.MOST_PAGES}", "Attach only some of them"
        )
    if not ocr.is_installed():
        raise OcrMissingError("it is an image, and OCR is not installed", ocr.INSTALL)


def _on_white(frame: Any) -> Any:
    """Upright, and without what its clear parts hide."""
    upright = ImageOps.exif_transpose(frame)
    if upright.mode.startswith("I"):
        upright = upright.convert("I").point(lambda value: value / 256).convert("L")
    layer = upright.convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", layer.size, "white"), layer).convert("RGB")
