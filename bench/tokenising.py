"""Compare package tokenizer with Python's tokenizers: ids, offsets and decoded text, and then time."""

import argparse
import ctypes
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from statistics import median
from typing import Any

from folders import ROOT, WORK
from huggingface_hub import hf_hub_download
from tokenising_cases import RECORDED, STYLES, every_character, long_words, prose, random_text, train, write_style
from tokenizers import Tokenizer
from turns import count, processor

PUBLISHED = [
    "google-bert/bert-base-uncased",
    "openai-community/gpt2",
    "FacebookAI/xlm-roberta-base",
    "google-t5/t5-small",
    "openai/whisper-tiny",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "FacebookAI/roberta-base",
    "google-bert/bert-base-cased",
    "sentence-transformers/all-mpnet-base-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "answerdotai/ModernBERT-base",
]

MEGABYTE = 1 << 20
# Ten times the text may take this many times as long. Only the short text finds its buffers allocated and in the cache.
# A quadratic step gives 100.
MOST_GROWTH = 40


class Driver:
    """The program in tokendriver/, on one thread, so that its garbage collector counts too."""

    def __init__(self, folder: Path) -> None:
        program = folder / "tokendriver"
        subprocess.run(["go", "build", "-o", program, "./bench/tokendriver"], cwd=ROOT, check=True)
        environment = os.environ | {"GOMAXPROCS": "1"}
        self.process = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)

    def call(self, method: str, argument: object = None) -> Any:
        assert self.process.stdin and self.process.stdout
        request = {"method": f"Service.{method}", "params": [argument], "id": 0}
        self.process.stdin.write(json.dumps(request).encode())
        self.process.stdin.flush()
        reply = json.loads(self.process.stdout.readline())
        if reply["error"]:
            raise RuntimeError(reply["error"])
        return reply["result"]

    def seconds(self, method: str, argument: object = None) -> float:
        """Return the CPU time of a call. It needs Linux."""
        clock = ctypes.c_int()
        if ctypes.CDLL(None).clock_getcpuclockid(self.process.pid, ctypes.byref(clock)):
            raise OSError("cannot read the driver's CPU clock")
        before = time.clock_gettime(clock.value)
        self.call(method, argument)
        return time.clock_gettime(clock.value) - before


@dataclass
class Options:
    bare: bool = False
    literal: bool = False
    truncate: int | None = None


def configure(peer: Any, options: Options) -> None:
    peer.encode_special_tokens = options.literal
    peer.no_padding()
    peer.no_truncation()
    if options.truncate is not None:
        peer.enable_truncation(options.truncate)


def peer_answer(peer: Any, texts: Sequence[str], options: Options) -> dict[str, Any]:
    """Return Python's answer in the driver's form, with offsets in bytes."""
    encoding = peer.encode(*texts, add_special_tokens=not options.bare)
    starts = [[0, *accumulate(len(character.encode()) for character in text)] for text in texts]

    # Without a template, or with RoBERTa's when it adds nothing, sequence_ids does not tell the texts apart.
    owners = encoding.sequence_ids
    if len(texts) == 2 and not any(encoding.special_tokens_mask) and not options.truncate:
        first = len(peer.encode(texts[0], add_special_tokens=False))
        owners = [int(i >= first) for i in range(len(encoding))]
    offsets = [[starts[owner or 0][end] for end in span] for owner, span in zip(owners, encoding.offsets)]

    text = peer.decode(encoding.ids, skip_special_tokens=False) if encoding.ids else ""
    return {"IDs": encoding.ids, "TypeIDs": encoding.type_ids, "Offsets": offsets, "Text": text, "Error": ""}


def compare_encodings(driver: Driver, peer: Any, inputs: Sequence[Sequence[str]], options: Options) -> Iterator[str]:
    """Yield a description of each input on which the two differ."""
    configure(peer, options)
    special = {id: token.content for id, token in peer.get_added_tokens_decoder().items() if token.special}

    for texts, ours in zip(inputs, driver.call("Encode", {"Inputs": inputs, **vars(options)}), strict=True):
        theirs = peer_answer(peer, texts, options)
        if options.literal and not ours["Error"]:
            # Python's model may still match a special token's spelling, and anylane's must not.
            if any("unk" not in special.get(id, "unk").lower() for id in ours["IDs"]):
                yield f"{texts!a}: a literal text gave a special token: {ours['IDs']}"
            if any(id in special and special[id] in theirs["Text"] for id in theirs["IDs"]):
                continue
        for field in ("Error", "IDs", "TypeIDs", "Offsets", "Text"):
            if ours[field] != theirs[field]:
                yield f"{texts!a} with {options}: {field} {ours[field]!a}, expected {theirs[field]!a}"
                break


def compare_decodings(driver: Driver, peer: Any, lists: list[list[int]]) -> Iterator[str]:
    for ids, ours in zip(lists, driver.call("Decode", lists), strict=True):
        theirs = peer.decode(ids, skip_special_tokens=False)
        if ours != theirs:
            yield f"{ids}: {ours!a}, expected {theirs!a}"


def agree(driver: Driver, peer: Any, name: str, arguments: argparse.Namespace) -> bool:
    generator = random.Random(arguments.seed)
    added = [token.content for _, token in sorted(peer.get_added_tokens_decoder().items())]
    few = max(arguments.strings // 40, 1)

    def inputs(number: int, texts: int) -> list[list[str]]:
        return [[random_text(generator, added) for _ in range(texts)] for _ in range(number)]

    batches = [(inputs(arguments.strings, 1), Options()), (inputs(few, 1), Options(bare=True, literal=True))]
    batches += [(inputs(few, 2), Options(bare=bare)) for bare in (False, True)]
    batches += [(inputs(few, texts), Options(truncate=limit)) for texts in (1, 2) for limit in (4, 11, 40)]
    if arguments.every_character:
        batches.append(([[text] for text in every_character()], Options()))
    differences = [line for batch, options in batches for line in compare_encodings(driver, peer, batch, options)]

    # Byte tokens have low ids, and in a random order they make broken characters.
    ids = sorted(set(peer.get_vocab().values()))
    lists = [generator.choices(pool, k=generator.randint(1, 12)) for pool in (ids, ids[:400]) for _ in range(few)]
    differences += compare_decodings(driver, peer, lists)

    total = sum(len(batch) for batch, _ in batches) + len(lists)
    print(f"{name:62} {len(differences)} of {total} differ", flush=True)
    for line in sorted(differences, key=len)[:3]:
        print("   ", line[:1000], file=sys.stderr)
    return not differences


def peer_seconds(work: Callable[[], object]) -> float:
    before = time.process_time()
    work()
    return time.process_time() - before


def speed(driver: Driver, peer: Any, name: str, file: Path, rounds: int) -> None:
    """Time the two in turn. The peer takes all the texts in one call, which spares it Python's overhead."""
    texts = prose()
    driver.call("Keep", texts)
    ids = [encoding.ids for encoding in peer.encode_batch(texts)]
    measures: dict[str, tuple[Callable[[], float], Callable[[], object]]] = {
        "encode": (partial(driver.seconds, "EncodeKept"), partial(peer.encode_batch, texts)),
        "decode": (partial(driver.seconds, "DecodeKept"), partial(peer.decode_batch, ids, skip_special_tokens=False)),
        "load": (partial(driver.seconds, "Load", str(file)), partial(Tokenizer.from_file, str(file))),
    }

    cells = []
    for measure, (ours, theirs) in measures.items():
        turns = [(ours(), peer_seconds(theirs)) for _ in range(rounds)]
        our_time, their_time = (1e3 * median(times) for times in zip(*turns))
        cells.append(f"{measure} {our_time:4.0f} / {their_time:4.0f} ms = {our_time / their_time:.2f}")
    print(f"{name:62} {sum(len(text.encode()) for text in texts) // 1000} kB:", "   ".join(cells), flush=True)


def growth(driver: Driver, name: str) -> bool:
    """Time anylane on texts without a space, of a megabyte and of a tenth of that."""
    rows = []
    for (kind, short), long in zip(long_words(MEGABYTE // 10).items(), long_words(MEGABYTE).values()):
        times = []
        for text in (short, long):
            driver.call("Keep", [text])
            times.append(min(driver.seconds("EncodeKept") for _ in range(2)))
        rows.append((times[1] / times[0], times[1], kind))

    ratio, _, steepest = max(rows)
    _, seconds, slowest = max(rows, key=lambda row: row[1])
    print(f"{name:62} at most {seconds:.2f} s ({slowest}), and {ratio:.0f} times a tenth's ({steepest})", flush=True)
    return ratio <= MOST_GROWTH


def record(name: str) -> None:
    """Write Python's answers for the Go tests, and a small tokenizer of the style if they have none."""
    file = ROOT / "tokenizer" / "testdata" / "styles" / f"{name}.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    if not file.exists():
        file.write_text(train(name, RECORDED[:-1] * 2, 150, []) + "\n")
    peer = Tokenizer.from_file(str(file))

    cases = [([text], Options()) for text in RECORDED]
    cases += [(["the", " world"], Options(bare=True)), ([RECORDED[1], RECORDED[3]], Options(truncate=9))]
    lines = []
    for texts, options in cases:
        configure(peer, options)
        answer = {"Texts": texts, "Bare": options.bare, "Truncate": options.truncate} | peer_answer(
            peer, texts, options
        )
        fields = {key: value for key, value in answer.items() if value}
        lines.append(json.dumps(fields, ensure_ascii=False, separators=(",", ":")) + "\n")
    file.with_suffix(".jsonl").write_text("".join(lines))


def locate(name: str) -> Path:
    if name in STYLES:
        return write_style(name, WORK / "tokenizers")
    if Path(name).is_file():
        return Path(name).resolve()
    return Path(hf_hub_download(name, "tokenizer.json"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"The made-up styles: {', '.join(STYLES)}.")
    parser.add_argument("names", nargs="*", metavar="TOKENIZER", help="a repository, a file or a style (default: all)")
    parser.add_argument("--only", choices=["agreement", "speed", "growth"])
    parser.add_argument("--strings", type=count, default=20000, help="random texts for each (default: 20000)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--every-character", action="store_true", help="also compare on each character of Unicode")
    parser.add_argument("--rounds", type=count, default=5, help="timed turns for each library (default: 5)")
    parser.add_argument("--record", action="store_true", help="only write the answers that the Go tests expect")
    arguments = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    if arguments.record:
        for name in STYLES:
            record(name)
        return 0

    passed = True
    with tempfile.TemporaryDirectory() as folder:
        driver = Driver(Path(folder))
        for part in [arguments.only] if arguments.only else ["agreement", "speed", "growth"]:
            print(f"{part}, on {processor()}")
            for name in arguments.names or [*PUBLISHED, *STYLES]:
                file = locate(name)
                driver.call("Load", str(file))
                if part == "growth":
                    passed &= growth(driver, name)
                    continue

                peer = Tokenizer.from_file(str(file))
                configure(peer, Options())
                if part == "agreement":
                    passed &= agree(driver, peer, name, arguments)
                else:
                    speed(driver, peer, name, file, arguments.rounds)
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
