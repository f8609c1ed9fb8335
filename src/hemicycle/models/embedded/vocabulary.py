"""Carries a Hugging Face byte-level BPE tokenizer and its chat template over to GGUF."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from gguf import GGUFWriter, TokenType

# llama.cpp knows each way of splitting text by the name of a model that uses it.
_SPLITTERS: dict[tuple[str, ...], str] = {("Digits", "ByteLevel"): "smollm", ("ByteLevel",): "gpt-2"}
# Those splitters take no options, so a tokenizer with other values would load and then split text wrongly.
_SPLITTER_OPTIONS = {"add_prefix_space": False, "use_regex": True, "individual_digits": True}


@dataclass(frozen=True)
class Vocabulary:
    tokens: list[str]
    kinds: list[TokenType]
    merges: list[str]
    splitter: str
    bos: int | None
    eos: int
    adds_bos: bool
    chat_template: str

    @classmethod
    def read(cls, folder: Path, size: int) -> Self:
        """Read the tokenizer files of a model whose embeddings have `size` rows. Raises ValueError if unsupported."""
        tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
        settings = json.loads((folder / "tokenizer_config.json").read_bytes())
        splitter = _splitter(tokenizer)
        tokens, kinds = _tokens(tokenizer, size)
        eos = _token_id(settings.get("eos_token"), tokens)
        if eos is None:
            raise ValueError("its tokenizer has no end-of-text token")
        return cls(
            tokens=tokens,
            kinds=kinds,
            merges=[pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]],
            splitter=splitter,
            bos=_token_id(settings.get("bos_token"), tokens),
            eos=eos,
            adds_bos=bool(settings.get("add_bos_token")),
            chat_template=_chat_template(folder, settings),
        )

    def write(self, writer: GGUFWriter) -> None:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(self.splitter)
        writer.add_token_list(self.tokens)
        writer.add_token_types(self.kinds)
        writer.add_token_merges(self.merges)
        writer.add_bos_token_id(self.eos if self.bos is None else self.bos)
        writer.add_eos_token_id(self.eos)
        writer.add_add_bos_token(self.adds_bos)
        writer.add_chat_template(self.chat_template)


def _splitter(tokenizer: dict[str, Any]) -> str:
    splitting = tokenizer.get("pre_tokenizer") or {}
    steps = splitting.get("pretokenizers", [splitting])
    kinds = tuple(step.get("type") for step in steps)
    usual = all(step.get(option, value) == value for step in steps for option, value in _SPLITTER_OPTIONS.items())
    if tokenizer["model"].get("type") != "BPE" or tokenizer.get("normalizer") or kinds not in _SPLITTERS or not usual:
        raise ValueError("its tokenizer is not a byte-level BPE like those of SmolLM2 and Granite 3")
    return _SPLITTERS[kinds]


def _tokens(tokenizer: dict[str, Any], size: int) -> tuple[list[str], list[TokenType]]:
    # Embeddings are often padded beyond the vocabulary, and llama.cpp wants a token for each row.
    tokens = [f"[PAD{index}]" for index in range(size)]
    kinds = [TokenType.UNUSED] * size
    for text, index in tokenizer["model"]["vocab"].items():
        tokens[index], kinds[index] = text, TokenType.NORMAL
    for added in tokenizer.get("added_tokens", []):
        tokens[added["id"]] = added["content"]
        kinds[added["id"]] = TokenType.CONTROL if added["special"] else TokenType.USER_DEFINED
    return tokens, kinds


def _token_id(token: str | dict[str, Any] | None, tokens: list[str]) -> int | None:
    text = token["content"] if isinstance(token, dict) else token
    return tokens.index(text) if text is not None and text in tokens else None


def _chat_template(folder: Path, settings: dict[str, Any]) -> str:
    separate = folder / "chat_template.jinja"
    template = separate.read_text(encoding="utf-8") if separate.exists() else settings.get("chat_template")
    if isinstance(template, list):
        template = next((entry["template"] for entry in template if entry["name"] == "default"), None)
    if not template:
        raise ValueError("it has no chat template, so it is probably not an instruction-tuned model")
    return str(template)
