"""Guesses a question's language, to choose the fixed text of reports and to remind models of it."""

import re
from collections import Counter

NAMES = {
    "ar": "Arabic",
    "de": "German",
    "el": "Greek",
    "en": "English",
    "es": "Spanish",
    "fr": "French",
    "he": "Hebrew",
    "hi": "Hindi",
    "it": "Italian",
    "ja": "Japanese",
    "ko": "Korean",
    "nl": "Dutch",
    "pl": "Polish",
    "pt": "Portuguese",
    "ru": "Russian",
    "th": "Thai",
    "tr": "Turkish",
    "uk": "Ukrainian",
    "zh": "Chinese",
}
# Kana come before Han, and Ukrainian's own letters before Cyrillic, since the later script includes them.
_SCRIPTS = (
    ("ja", "\u3040-\u30ff", "\u4e00-\u9fff"),
    ("ko", "\uac00-\ud7af", ""),
    ("zh", "\u4e00-\u9fff", ""),
    ("uk", "іїєґ", "\u0400-\u04ff"),
    ("ru", "ыэъяй", "\u0400-\u04ff"),
    ("ar", "\u0600-\u06ff", ""),
    ("he", "\u0590-\u05ff", ""),
    ("el", "\u0370-\u03ff", ""),
    ("th", "\u0e00-\u0e7f", ""),
    ("hi", "\u0900-\u097f", ""),
)
_COMMON_WORDS = {
    "en": "the is are was should what which who how why when does do of and or to in for with we our it this that be "
    "can would many much a an i my than from on not",
    "fr": "le la les un une des du de est sont faut il elle nous vous je on quel quelle quels quelles que qui quoi "
    "pourquoi comment combien et ou pour avec dans sur ce cette ces notre nos mon ma pas ne au aux en doit peut "
    "mieux vaut l d qu à être plus font a t",
    "es": "el la los las un una es son qué cuál cómo por para con y o de del en que debe debería se no mi más cuántos",
    "de": "der die das ein eine ist sind soll sollte was wie warum welche und oder für mit wir ich nicht von zu in den",
    "it": "il lo la gli le un una è sono che qual quale come perché per con e o di del della in non si deve più",
    "pt": "o a os as um uma é são que qual como por para com e ou de do da em não deve se mais você",
    "nl": "de het een is zijn moet wat welke hoe waarom en voor met wij ik niet van te in",
}
_WORDS = {code: frozenset(words.split()) for code, words in _COMMON_WORDS.items()}


def detect(question: str) -> str | None:
    """The language's code, or None when the text does not say."""
    prose = re.sub(r"```.*?(?:```|$)|`[^`\n]*`|https?://\S+", " ", question.lower(), flags=re.DOTALL)
    # People ask first, and paste other people's text afterwards.
    first = next((part for part in re.split(r"\n\s*\n", prose) if part.strip()), "")
    return _detect(first[:2000]) or _detect(prose[:5000])


def _detect(text: str) -> str | None:
    words = re.findall(r"[a-zà-öø-ÿœ]+", text)
    scores = Counter({code: 2 * sum(word in known for word in words) for code, known in _WORDS.items()})
    for code, own, shared in _SCRIPTS:
        letters = len(re.findall(f"[{own}{shared}]", text))
        if re.search(f"[{own}]", text) and letters > max(len(words), 2 * max(scores.values())):
            return code
    scores["fr"] += len(re.findall(r"[èêëîôûùœ]|é(?:e|\w+s\b)| \?", text))
    (best, top), (_, second) = scores.most_common(2)
    return best if top >= 2 and top > second else None


def name_of(code: str) -> str:
    """How a prompt names a language."""
    name = NAMES.get(code.partition("-")[0])
    if name is None:
        return f"the language whose code is {code}"
    return f"{name} ({code})" if "-" in code else name
