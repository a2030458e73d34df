"""Texts for tokenising.py, and small tokenizers made up in the styles of well-known models and for each component."""

import base64
import json
import random
import struct
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from folders import ROOT
from tokenizers import Tokenizer, pre_tokenizers, trainers

Json = dict[str, Any]

SAMPLE = """
the The THE quick fox unaffable tokenization don't I'm we'll THEY'RE it's 'ſ do not n't camelCaseWord snake_case
3.14 2024 1,000,000 12345678 ½ x² Ⅻ ٣٤٥ ... !!! ?! , . ' " ( ) [ ] <a> </ $5 a+b=c ## ▁ Ġ </w> <0x41> | / a.b/c
café naïve Ångström İstanbul ΟΔΟΣ Straße ǅ ﬁn Ｆｕｌｌ ｶﾞ ㍿ ™ … — “quoted” Việt привет Ελλάδα
שָׁלוֹם مَرْحَبًا हिन्दी क्षि ภาษาไทย น้ำ 中文 你好，世界。 日本語の カタカナー 한국어 \u1112\u1161\u11ab 𠮷
😀 👍🏽 👨\u200d👩\u200d👧 🇬🇧 ❤️ 1️⃣ 🫩 ＜/s＞
"""
WORDS = SAMPLE.split()
SPACES = [*" " * 12, "", "", "", "  ", "    ", "\n", "\n\n", "\r\n", " \n ", "\t"]
ODD_SPACES = "\0\x01\x0b\x0c\x1c\x7f\x85\xa0\xad\u1680\u180e\u2003\u2009\u200b\u200d\u2028\u202f\u3000\ufeff\ufffd"
MARKS = [*map(chr, range(0x300, 0x370)), *"\u05b0\u064b\u0653\u093c\u094d\u0e38\u0f71\u0f73\u20d7\u3099\ufe0f\uff9e"]
BLOCKS = [
    (0x20, 0x7F),
    (0x80, 0x250),
    (0x250, 0x2000),
    (0x2000, 0x3400),
    (0x4E00, 0xA000),
    (0xA000, 0xD800),
    (0xF900, 0x10000),
    (0x10000, 0x1F000),
    (0x1F000, 0x1FC00),
    (0x20000, 0x33500),
]


def random_fragment(generator: random.Random, added: Sequence[str]) -> str:
    kind = generator.random()
    if kind < 0.55:
        return generator.choice(WORDS)
    if kind < 0.75:
        block = generator.choice(BLOCKS)
        return "".join(chr(generator.randrange(*block)) for _ in range(generator.randint(1, 4)))
    if kind < 0.82:
        marks = 35 if generator.random() < 0.03 else generator.randint(1, 3)
        return generator.choice(["", "a", "e", "O", "ê", "か", "ᄀ"]) + "".join(generator.choices(MARKS, k=marks))
    if kind < 0.89:
        return generator.choice(ODD_SPACES)
    if kind < 0.99 and added:
        token = generator.choice(generator.choice([added, added[:5], added[-5:]]))
        return generator.choice([token, token, token, token[:-1], token.upper()])
    return generator.choice("ab1.=") * generator.randint(2, 120)


def random_text(generator: random.Random, added: Sequence[str] = ()) -> str:
    parts = [generator.choice(["", "", "", " ", "  "])]
    for _ in range(generator.randint(0, 12)):
        parts += [random_fragment(generator, added), generator.choice(SPACES)]
    return "".join(parts)


def every_character() -> Iterator[str]:
    """Yield texts with each character of the planes in use: alone, between letters, and between combining marks."""
    characters = [chr(c) for c in [*range(0xD800), *range(0xE000, 0x33500), *range(0xE0000, 0xE0200), 0x10FFFF]]
    for start in range(0, len(characters), 8):
        yield "".join(f"a{c}b {c} e\u0301{c}\u0323 " for c in characters[start : start + 8])


def prose() -> list[str]:
    """Return the paragraphs of the manual, and a tenth as many random texts."""
    pages = [page.read_text() for page in sorted((ROOT / "docs").glob("*.md"))]
    paragraphs = [paragraph for page in pages for paragraph in page.split("\n\n")]
    generator = random.Random(0)
    return paragraphs + [random_text(generator) for _ in range(len(paragraphs) // 10)]


def long_words(size: int) -> dict[str, str]:
    """Return texts of about so many bytes, without a space."""
    generator = random.Random(0)
    return {
        "one letter": "a" * size,
        "letters": "".join(generator.choices("etaoinshrdlu", k=size)),
        "capitals": "A" * size,
        "digits": "1" * size,
        "punctuation": "<" * size,
        "newlines": "\n" * size,
        "tabs": "\t" * size + "a",
        "ideographs": "".join(generator.choices("中文你好世界龘", k=size // 3)),
        "marks": "a" + "\u0301\u0323" * (size // 4),
        "flags": "🇬" * (size // 4),
    }


def part(kind: str, **fields: object) -> Json:
    return {"type": kind, **fields}


def normalisers(*members: Json) -> Json:
    return part("Sequence", normalizers=members)


def splitters(*members: Json) -> Json:
    return part("Sequence", pretokenizers=members)


def decoders(*members: Json) -> Json:
    return part("Sequence", decoders=members)


def split(pattern: str, behaviour: str = "Isolated", invert: bool = False) -> Json:
    return part("Split", pattern={"Regex": pattern}, behavior=behaviour, invert=invert)


def replace(old: str, new: str, kind: str = "String") -> Json:
    return part("Replace", pattern={kind: old}, content=new)


def byte_level(prefix: bool = False, regex: bool = False, trim: bool = True) -> Json:
    return part("ByteLevel", add_prefix_space=prefix, trim_offsets=trim, use_regex=regex)


def metaspace(scheme: str, divide: bool = True) -> Json:
    return part("Metaspace", replacement="▁", prepend_scheme=scheme, split=divide)


def template(single: str, pair: str) -> Json:
    def read(word: str) -> Json:
        name, _, type_id = word.partition(":")
        return {"Sequence" if name in "AB" else "SpecialToken": {"id": name, "type_id": int(type_id or 0)}}

    tokens = {token: {"id": token, "ids": [id], "tokens": [token]} for id, token in enumerate(SPECIAL)}
    single_parts, pair_parts = ([read(word) for word in words.split()] for words in (single, pair))
    return part("TemplateProcessing", single=single_parts, pair=pair_parts, special_tokens=tokens)


def precompiled(rules: dict[str, str]) -> Json:
    """Return a SentencePiece character map: a double-array trie of the keys, and then the replacements."""
    units = {0: 0}
    bases = set()
    replacements = bytearray()

    def place(position: int, below: dict[bytes, str]) -> None:
        labels = sorted({key[0] if key else 0 for key in below})
        base = next(b for b in count(1) if b not in bases and not any(b ^ label in units for label in labels))
        bases.add(base)
        units[position] |= (position ^ base) << 10 | (b"" in below) << 8
        units.update({base ^ label: label for label in labels})
        if b"" in below:
            units[base] = 1 << 31 | len(replacements)
            replacements.extend(below[b""].encode() + b"\0")
        for label in filter(None, labels):
            place(base ^ label, {key[1:]: new for key, new in below.items() if key and key[0] == label})

    place(0, {old.encode(): new for old, new in rules.items()})
    size = (max(*units, *bases) | 0xFF) + 1
    data = struct.pack(f"<{size + 1}I", 4 * size, *(units.get(i, 0) for i in range(size))) + replacements
    return part("Precompiled", precompiled_charsmap=base64.b64encode(data).decode())


def bpe(**fields: object) -> Json:
    return part("BPE", vocab={}, merges=[], **fields)


def unigram(**fields: object) -> Json:
    return part("Unigram", vocab=[["<unk>", 0.0]], unk_id=0, **fields)


def byte_level_bpe(*steps: Json, **others: Json) -> Json:
    return {"pre_tokenizer": splitters(*steps), "model": bpe(), "decoder": byte_level(), **others}


SPECIAL = ["<unk>", "<s>", "</s>"]
# Each has the flags that follow its text.
ADDED = [
    ("<mask>", "special lstrip"),
    ("<|end|>", "special rstrip"),
    ("<Both>", "special lstrip rstrip normalized"),
    ("fox", "single_word"),
    ("Café", "normalized"),
    ("new word", "normalized single_word"),
    ("<s>>", ""),
]

START = template("<s> A", "<s> A <s>:1 B:1")
ENDS = template("<s> A </s>", "<s> A </s> B:1 </s>:1")
FALLBACK = bpe(unk_token="<unk>", fuse_unk=True, byte_fallback=True)
FROM_BYTES = [replace("▁", " "), part("ByteFallback"), part("Fuse")]
STRIP_SPACE = part("Strip", content=" ", start=1, stop=0)
WORDPIECE = part("WordPiece", vocab={}, unk_token="<unk>", continuing_subword_prefix="##", max_input_chars_per_word=20)
WORDLEVEL = part("WordLevel", vocab={}, unk_token="<unk>")

CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
TAIL = r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
LLAMA3 = CONTRACTION + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}" + TAIL
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
O200K = (
    rf"[^\r\n\p{{L}}\p{{N}}]?{UPPER}*{LOWER}+{CONTRACTION}?|[^\r\n\p{{L}}\p{{N}}]?{UPPER}+{LOWER}*{CONTRACTION}?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
POSSESSIVE = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
DEEPSEEK3 = (
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
    r"| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
DEEPSEEK2 = [r"[\r\n]", r"\s?[A-Za-zµÀ-ÖØ-öø-ƺ𐐀-𐑏]+", r"\s?[!-/:-~！-／：-～‘-‟　-。]+", r"\s+$", "[一-龥ࠀ-一가-퟿]+"]
KIMI = r"[\p{Han}]+|[\p{Lu}\p{Lo}\p{M}&&[^\p{Han}]]*[\p{Ll}\p{Lo}\p{M}&&[^\p{Han}]]+|[^\W\d_]+|\p{N}{1,3}" + TAIL
CLIP = r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"

STYLES: dict[str, Json] = {
    "bert": {
        "normalizer": part("BertNormalizer", clean_text=True, handle_chinese_chars=True, lowercase=True),
        "pre_tokenizer": part("BertPreTokenizer"),
        "model": WORDPIECE,
        "post_processor": ENDS,
        "decoder": part("WordPiece", prefix="##", cleanup=True),
    },
    "t5": {
        "normalizer": precompiled(
            {"\x01": "", "\t": " ", "\r\n": " ", "\xa0": " ", "ﬁ": "fi", "e\u0301": "é", "²": "2"}
        ),
        "pre_tokenizer": splitters(part("WhitespaceSplit"), metaspace("always")),
        "model": unigram(),
        "post_processor": template("A </s>", "A </s> B </s>"),
        "decoder": metaspace("always"),
    },
    "llama2": {
        "normalizer": normalisers(part("Prepend", prepend="▁"), replace(" ", "▁")),
        "model": FALLBACK,
        "post_processor": START,
        "decoder": decoders(*FROM_BYTES, STRIP_SPACE),
    },
    "mistral": {
        "pre_tokenizer": metaspace("first", divide=False),
        "model": FALLBACK,
        "post_processor": START,
        "decoder": decoders(*FROM_BYTES, STRIP_SPACE),
    },
    "gemma": {
        "normalizer": replace(" ", "▁"),
        "pre_tokenizer": part("Split", pattern={"String": " "}, behavior="MergedWithPrevious", invert=False),
        "model": FALLBACK,
        "post_processor": START,
        "decoder": decoders(*FROM_BYTES),
    },
    "llama3": byte_level_bpe(
        split(LLAMA3),
        byte_level(),
        model=bpe(ignore_merges=True),
        post_processor=part("Sequence", processors=[byte_level(prefix=True, trim=False), START]),
    ),
    "qwen2": byte_level_bpe(
        split(LLAMA3.replace("{1,3}", "")), byte_level(), normalizer=part("NFC"), post_processor=byte_level(trim=False)
    ),
    "o200k": byte_level_bpe(split(O200K, "Removed", invert=True), byte_level()),
    "possessive": byte_level_bpe(split(POSSESSIVE), byte_level(), post_processor=byte_level()),
    "deepseek2": byte_level_bpe(*map(split, DEEPSEEK2), part("Digits", individual_digits=True), byte_level()),
    "deepseek3": byte_level_bpe(
        split(r"\p{N}{1,3}"), split("[一-龥぀-ゟ゠-ヿ]+"), split(DEEPSEEK3), byte_level(), normalizer=normalisers()
    ),
    "kimi": byte_level_bpe(split(KIMI), byte_level()),
    "bloom": byte_level_bpe(split(r" ?[^(\s|[.,!?…。，、।۔،])]+"), byte_level()),
    "falcon": byte_level_bpe(
        part("Punctuation", behavior="Contiguous"),
        byte_level(regex=True),
        part("Digits", individual_digits=False),
        split("[0-9][0-9][0-9]"),
    ),
    "prefix-space": byte_level_bpe(
        byte_level(prefix=True, regex=True),
        normalizer=part("NFKC"),
        post_processor=part(
            "RobertaProcessing", cls=["<s>", 1], sep=["</s>", 2], trim_offsets=True, add_prefix_space=True
        ),
    ),
    "clip": byte_level_bpe(
        split(CLIP, "Removed", invert=True),
        byte_level(regex=True),
        normalizer=normalisers(part("NFC"), replace(r"\s+", " ", "Regex"), part("Lowercase")),
        model=bpe(unk_token="<unk>", continuing_subword_prefix="", end_of_word_suffix="</w>"),
        post_processor=part(
            "RobertaProcessing", cls=["<s>", 1], sep=["</s>", 2], trim_offsets=False, add_prefix_space=False
        ),
    ),
    "deberta": {
        "normalizer": normalisers(
            part("Strip", strip_left=True, strip_right=True), part("NFKC"), replace(" {2,}", " ", "Regex")
        ),
        "pre_tokenizer": metaspace("always"),
        "model": unigram(),
        "post_processor": ENDS,
        "decoder": metaspace("always"),
    },
    "albert": {
        "normalizer": normalisers(
            replace("''", '"'), part("NFKD"), part("StripAccents"), part("Lowercase"), part("Nmt")
        ),
        "pre_tokenizer": splitters(part("WhitespaceSplit"), metaspace("first")),
        "model": unigram(),
        "post_processor": template("A </s> <s>:2", "A </s> B:1 </s>:1 <s>:2"),
        "decoder": metaspace("never"),
    },
    "unigram-bytes": {
        "normalizer": normalisers(replace("^", "▁", "Regex"), replace(" ", "▁")),
        "model": unigram(byte_fallback=True),
        "decoder": decoders(*FROM_BYTES, replace("^ ", "", "Regex")),
    },
    "word-suffix": {
        "normalizer": part(
            "BertNormalizer", clean_text=True, handle_chinese_chars=True, strip_accents=True, lowercase=False
        ),
        "pre_tokenizer": part("BertPreTokenizer"),
        "model": bpe(unk_token="<unk>", end_of_word_suffix="</w>"),
        "post_processor": part("BertProcessing", cls=["<s>", 1], sep=["</s>", 2]),
        "decoder": part("BPEDecoder", suffix="</w>"),
    },
    "word-prefix": {
        "normalizer": part("NFD"),
        "pre_tokenizer": part("Whitespace"),
        "model": bpe(unk_token="<unk>", fuse_unk=True, continuing_subword_prefix="##"),
        "decoder": part("WordPiece", prefix="##", cleanup=False),
    },
    "scripts": {
        "pre_tokenizer": splitters(part("UnicodeScripts"), part("Punctuation", behavior="MergedWithNext")),
        "model": WORDPIECE,
        "decoder": part("CTC", pad_token="<s>", word_delimiter_token="e", cleanup=True),
    },
    "words": {
        "pre_tokenizer": splitters(part("CharDelimiterSplit", delimiter=" "), split(r"\b|\h{,2}\d|\W", "Contiguous")),
        "model": WORDLEVEL,
    },
    "dropping": {
        "normalizer": part("ByteLevel"),
        "pre_tokenizer": part("FixedLength", length=7),
        "model": bpe(),
        "decoder": decoders(byte_level(), metaspace("always"), replace("  ", " ")),
    },
}


def trainer(model: Json, size: int, alphabet: list[str]) -> Any:
    common = {"vocab_size": size, "special_tokens": SPECIAL, "show_progress": False}
    if model["type"] == "Unigram":
        return trainers.UnigramTrainer(unk_token="<unk>", **common)
    if model["type"] == "WordLevel":
        return trainers.WordLevelTrainer(**common)
    if model["type"] == "WordPiece":
        return trainers.WordPieceTrainer(limit_alphabet=300, **common)
    affixes = {key: model[key] for key in ("continuing_subword_prefix", "end_of_word_suffix") if model.get(key)}
    return trainers.BpeTrainer(initial_alphabet=alphabet, limit_alphabet=300, **affixes, **common)


def add_byte_tokens(model: Json) -> None:
    model["byte_fallback"] = True
    for token in (f"<0x{byte:02X}>" for byte in range(256)):
        if model["type"] == "Unigram":
            model["vocab"].append([token, -20.0])
        else:
            model["vocab"].setdefault(token, len(model["vocab"]))


def train(name: str, texts: Sequence[str], size: int, alphabet: list[str]) -> str:
    """Return a tokenizer.json in a style. Training is not repeatable."""
    style = STYLES[name]
    tokenizer = Tokenizer.from_str(json.dumps(style))
    tokenizer.train_from_iterator(texts, trainer(style["model"], size, alphabet))

    trained = json.loads(tokenizer.to_str())
    if style["model"].get("byte_fallback"):
        add_byte_tokens(trained["model"])
    for content, flags in ADDED:
        settings = {flag: flag in flags for flag in ("special", "normalized", "lstrip", "rstrip", "single_word")}
        trained["added_tokens"].append({"id": 0, "content": content, **settings})
    return Tokenizer.from_str(json.dumps(trained)).to_str()


def write_style(name: str, folder: Path) -> Path:
    """Train a style's vocabulary on random texts, unless the folder has it already."""
    file = folder / f"{name}.json"
    if not file.exists():
        generator = random.Random(0)
        texts = [random_text(generator) for _ in range(600)]
        is_byte_level = "ByteLevel" in str(STYLES[name].get("pre_tokenizer"))
        folder.mkdir(parents=True, exist_ok=True)
        file.write_text(train(name, texts, 3000, pre_tokenizers.ByteLevel.alphabet() if is_byte_level else []))
    return file


# The texts of the Go tests. The last is left out of training, and so has unknown characters.
RECORDED = [
    "",
    "Hello, the world's  12345 ,.\r\n\t THEY'RE ",
    "\x01Café cafe\u0301 İ ﬁ²\u0301\xa0o\u0323\u0302\u0301 \u1112\u1161\u11ab한",
    " 你好。かな 👍🏽\n\n",
    "<s>a <mask> b<|end|> c <Both> fox foxes new word<s>></s>",
    "the ЖЖ hello 🫩 zq",
]
