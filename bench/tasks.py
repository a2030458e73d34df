"""Compares embedding, reranking, classifying, chat and transcription with Python's libraries, and times embedding."""

import argparse
import difflib
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import soundfile
import torch
import transformers
from decode_exports import CLASSIFIER, RERANKER, SMOL, exported
from folders import ROOT, WORK
from huggingface_hub import snapshot_download
from sentence_transformers import SentenceTransformer
from task_texts import UNUSUAL, recordings, sentences
from turns import add_turn_options, processor, wait_until_idle

EMBEDDER, EMBEDDER_ONNX = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"
WHISPER = "openai/whisper-tiny"
TOLERANCE = 1e-3
TURNS = ["What is the capital of France?", "Name a river that flows through it.", "Café or tea? 😀 Say why."]
REPLY_TOKENS = 60

# A check yields a line for each thing that it compares, and whether that agrees.
Findings = Iterator[tuple[str, bool]]


@cache
def built(package: str) -> Path:
    program = WORK / "programs" / Path(package).name
    subprocess.run(["go", "build", "-o", program, package], cwd=ROOT, check=True)
    return program


def anylane(*arguments: str | Path, lines: str = "") -> str:
    command = [built("./cmd/anylane"), *arguments, "--json"]
    return subprocess.run(command, input=lines, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


@contextmanager
def loaded(task: str, folder: Path, threads: int) -> Iterator[Callable[[list[str]], Any]]:
    command: list[str | Path] = [built("./bench/taskdriver"), task, folder, str(threads)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as driver:

        def call(texts: list[str]) -> Any:
            assert driver.stdin
            assert driver.stdout
            print(json.dumps(texts), file=driver.stdin, flush=True)
            return json.loads(driver.stdout.readline())

        yield call


def difference(what: str, got: Any, want: Any) -> tuple[str, bool]:
    greatest = float(np.abs(np.subtract(got, want)).max())
    return f"{what}: the greatest difference is {greatest:.1e}", greatest <= TOLERANCE


def embed(_: argparse.Namespace) -> Findings:
    texts = sentences(100, 12) + UNUSUAL
    peer = SentenceTransformer(EMBEDDER)
    yield difference(
        "without its own files", json.loads(anylane("embed", f"hf:{EMBEDDER_ONNX}", *texts)), peer.encode(texts)
    )

    # The same graph, with the files that sentence-transformers writes for other poolings and a shorter length.
    folder = WORK / "models" / "minilm-recipe"
    graph = Path(snapshot_download(EMBEDDER_ONNX, allow_patterns="onnx/model.onnx"), "onnx", "model.onnx")
    for modes in (("cls",), ("lasttoken", "max"), ("weightedmean", "mean_sqrt_len_tokens")):
        pooling = type(peer[1])(384, pooling_mode=modes)
        variant = SentenceTransformer(
            modules=[peer[0], pooling], prompts={"query": "query: "}, default_prompt_name="query"
        )
        variant.max_seq_length = 24
        variant.save(str(folder), create_model_card=False)
        shutil.copy(graph, folder)
        yield difference(
            "+".join(modes), json.loads(anylane("embed", folder, "--truncate", *texts)), variant.encode(texts)
        )


def rerank(_: argparse.Namespace) -> Findings:
    query, texts = "Who repaired the bridge?", [*sentences(50, 12), *UNUSUAL[1:], " ".join(sentences(60, 3))]
    tokenizer = transformers.AutoTokenizer.from_pretrained(RERANKER)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(RERANKER)
    want = [model(**tokenizer(query, text, truncation=True, return_tensors="pt")).logits.item() for text in texts]
    ranked = json.loads(anylane("rerank", exported("reranker-optimum"), "--truncate", query, *texts))
    yield difference("scores", [match["score"] for match in ranked], [want[match["index"]] for match in ranked])


def classify(_: argparse.Namespace) -> Findings:
    texts = sentences(30, 12) + UNUSUAL
    want = transformers.pipeline("text-classification", CLASSIFIER)(texts)
    with loaded("classify", exported("classifier-optimum"), 0) as call:
        got = [classes[0] for classes in call(texts)["result"]]
    yield "labels", [best["Label"] for best in got] == [best["label"] for best in want]
    yield difference("scores", [best["Score"] for best in got], [best["score"] for best in want])


def chat(_: argparse.Namespace) -> Findings:
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOL)
    model = transformers.AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.float32)
    messages: list[dict[str, str]] = []
    for turn in TURNS:
        messages.append({"role": "user", "content": turn})
        prompt = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt", return_dict=True
        )
        tokens = model.generate(**prompt, max_new_tokens=REPLY_TOKENS, do_sample=False)[
            0, prompt["input_ids"].shape[1] :
        ]
        messages.append({"role": "assistant", "content": tokenizer.decode(tokens, skip_special_tokens=True)})

    for name in ("smol-optimum-float32", "smol-builder-float32"):
        lines = anylane("chat", exported(name), f"--max-tokens={REPLY_TOKENS}", lines="\n".join(TURNS)).splitlines()
        replies = [json.loads(line)["reply"] for line in lines]
        yield f"{name}: three replies", replies == [message["content"] for message in messages[1::2]]


def other_words(got: list[str], want: list[str]) -> int:
    edits = difflib.SequenceMatcher(None, got, want, autojunk=False).get_opcodes()
    return sum(max(b - a, d - c) for kind, a, b, c, d in edits if kind != "equal")


def transcribe(_: argparse.Namespace) -> Findings:
    reader = transformers.WhisperProcessor.from_pretrained(WHISPER)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER)
    for count in (2, 30):
        mono, stereo = recordings(count)
        samples, rate = soundfile.read(mono, dtype="float32")
        whole = {"truncation": False, "padding": "longest"} if len(samples) > 30 * rate else {}
        features = reader(samples, sampling_rate=rate, return_tensors="pt", return_attention_mask=True, **whole)
        want = reader.decode(model.generate(**features, return_timestamps=True)[0], skip_special_tokens=True).split()
        for folder, file in (
            (exported("whisper-optimum"), mono),
            (exported("whisper-optimum"), stereo),
            ("hf:Xenova/whisper-tiny", mono),
        ):
            got = json.loads(anylane("transcribe", folder, file))["text"].split()
            wrong = other_words(got, want)
            yield f"{Path(folder).name}, {file.name}: {wrong} of {len(want)} words differ", wrong == 0


def speed(options: argparse.Namespace) -> Findings:
    texts, peer = sentences(1000, 12), SentenceTransformer(EMBEDDER, device="cpu")
    folder = Path(snapshot_download(EMBEDDER_ONNX, allow_patterns=["*.json", "onnx/model.onnx"]))

    def peer_seconds() -> float:
        start = time.perf_counter()
        peer.encode(texts)
        seconds = time.perf_counter() - start
        wait_until_idle()
        return seconds

    for threads in options.threads:
        torch.set_num_threads(threads)
        with loaded("embed", folder, threads) as call:
            rounds = [(call(texts)["seconds"], peer_seconds()) for _ in range(options.rounds + 1)][1:]
        ours, theirs = (median(times) for times in zip(*rounds, strict=True))
        ratios = sorted(b / a for a, b in rounds)
        spread = f"{median(ratios):.2f} times as fast ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        yield (
            f"1,000 sentences on {threads} threads of {processor()}: {ours:.2f} s against {theirs:.2f} s, {spread}",
            True,
        )


CHECKS = {check.__name__: check for check in (embed, rerank, classify, chat, transcribe, speed)}


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run tasks", description=__doc__)
    parser.add_argument("checks", nargs="*", help=f"of {', '.join(CHECKS)} (default: all but speed)")
    add_turn_options(parser)
    options = parser.parse_args()
    if unknown := set(options.checks) - set(CHECKS):
        parser.error(f"there is no check {', '.join(unknown)}")

    torch.set_grad_enabled(False)
    failures = 0
    for name in options.checks or list(CHECKS)[:-1]:
        for line, agrees in CHECKS[name](options):
            print(f"{name:<11} {'ok' if agrees else 'DIFFERS':<8} {line}", flush=True)
            failures += not agrees
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
