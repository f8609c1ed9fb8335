"""The `fetch_page` tool, and the attachments that are URLs."""

import asyncio
import re

from hemicycle.core import limits
from hemicycle.core.errors import InputError
from hemicycle.core.source import Document
from hemicycle.core.tool_settings import Pages
from hemicycle.evidence.addresses import shown
from hemicycle.evidence.arguments import ToolError
from hemicycle.evidence.background import in_background, preload

PAGE_CHARACTERS = 500_000
_READING_SECONDS = 120


async def fetch_page(url: str, settings: Pages) -> Document:
    url = url.strip("<>\"' ")
    if re.match(r"[\w-]+(\.[\w-]+)+(:[0-9]+)?([/?]|$)", url):
        url = f"https://{url}"
    return _shortened(await fetch(url, settings, limits.PAGE_BYTES))


async def fetch(url: str, settings: Pages, limit: int) -> Document:
    await preload("hemicycle.evidence.fetcher")
    from hemicycle.evidence.fetcher import Fetcher

    late = f"it did not arrive within {settings.timeout:g} seconds. Try again, or raise `timeout` under [pages]."
    try:
        async with asyncio.timeout(settings.timeout):
            download = await Fetcher(settings).download(url, limit)
        await preload("hemicycle.evidence.page_text")
        from hemicycle.evidence.page_text import read_page

        late = f"its text was not read within {_READING_SECONDS} seconds. Use a smaller page."
        async with asyncio.timeout(_READING_SECONDS):
            return await in_background(lambda: read_page(download))
    except TimeoutError:
        raise ToolError(f"Could not fetch {shown(url)}: {late}") from None
    except (ToolError, InputError) as error:
        raise ToolError(f"Could not fetch {shown(url)}: {error}") from None


def _shortened(page: Document) -> Document:
    if len(page.text) <= PAGE_CHARACTERS:
        return page
    starts = [start for start in page.page_starts if start < PAGE_CHARACTERS]
    caveat = f"Only the first {PAGE_CHARACTERS:,} of its {len(page.text):,} characters were kept."
    return page.model_copy(
        update={
            "text": page.text[:PAGE_CHARACTERS],
            "page_starts": starts,
            "pages_without_text": [number for number in page.pages_without_text if number <= len(starts)],
            "caveats": [*page.caveats, caveat],
        }
    )
