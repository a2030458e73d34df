"""Holds trained decoders, each run through one stream, to ONNX Runtime's logits. Both engines get the same tokens."""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np
import onnx
import peer
from agreement import HALF_TOLERANCE, TOLERANCE, Arrays, Disagreement, compare
from decode_exports import RECIPES, exported
from folders import ROOT, WORK
from ours import Driver, Refusal
from peer import OnnxRuntime, Settings
from tokenizers import Tokenizer

# Two engines that round one activation to different integers go on to differ in many. When its norms' weights change in
# their last bit, ONNX Runtime differs from itself by 0.04 at the median step, and by up to 0.21 at the worst of 64.
INT8_FORM, INT8_MEDIAN, INT8_TOLERANCE = "smol-builder-int4", 0.06, 0.4

FORMS = {name: INT8_TOLERANCE if name == INT8_FORM else TOLERANCE for name in RECIPES}

WHISPER_PROMPT = [50258, 50259, 50359, 50363]  # the start of a transcript in English, without timestamps
HEAD_SIZE = 64  # of both models; the builder leaves it open


@dataclass(frozen=True)
class Ports:
    """What the file of a decoder declares."""

    inputs: set[str]
    carry: dict[str, str]
    empty_cache: Arrays


def read_ports(model: Path) -> Ports:
    graph = onnx.load(model, load_external_data=False).graph
    shapes = {port.name: port.type.tensor_type.shape.dim for port in graph.input}
    past = [name for name in shapes if name.startswith("past_key_values.")]
    return Ports(
        inputs=set(shapes),
        carry={name.replace("past_key_values.", "present."): name for name in past},
        empty_cache={name: np.zeros((1, shapes[name][1].dim_value, 0, HEAD_SIZE), np.float32) for name in past},
    )


def text_tokens(folder: Path, count: int) -> list[int]:
    """Return tokens of English prose, on which a model's logits are peaked as they are in use."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    prose = " ".join((ROOT / "LICENSE").read_text().split())
    return list(np.resize(tokenizer.encode(prose, add_special_tokens=False).ids, count))


def encoded_noise(folder: Path) -> Arrays:
    features = np.random.default_rng(0).normal(0, 0.5, (1, 80, 3000)).astype(np.float32)
    encoded = OnnxRuntime(Settings(folder / "encoder_model.onnx")).run({"input_features": features})
    return {"encoder_hidden_states": encoded["last_hidden_state"]}


@dataclass(frozen=True)
class Trial:
    """A prompt, and the tokens that follow it one at a time."""

    form: str
    model: Path
    prompt: list[int]
    steps: list[int]
    constant_inputs: Arrays

    def inputs(self, ports: Ports) -> Iterator[Arrays]:
        """Yield those of each run, without the cache."""
        past = 0
        for tokens in [self.prompt, *([token] for token in self.steps)]:
            total = past + len(tokens)
            offered: Arrays = {
                "input_ids": np.array([tokens], np.int64),
                "attention_mask": np.ones((1, total), np.int64),
                "position_ids": np.arange(past, total, dtype=np.int64)[None],
                "cache_position": np.arange(past, total, dtype=np.int64),
                "use_cache_branch": np.array([past > 0]),
            }
            yield {name: array for name, array in offered.items() if name in ports.inputs} | self.constant_inputs
            past = total


def trials(form: str, prompts: list[int], steps: int) -> Iterator[Trial]:
    folder = exported(form)
    if form == "whisper-optimum":
        model = folder / "decoder_model_merged.onnx"
        yield Trial(form, model, WHISPER_PROMPT, text_tokens(folder, steps), encoded_noise(folder))
        return
    for length in prompts:
        tokens = text_tokens(folder, length + steps)
        yield Trial(form, folder / "model.onnx", tokens[:length], tokens[length:], {})


def their_logits(trial: Trial, ports: Ports) -> Iterator[Arrays]:
    engine = OnnxRuntime(Settings(trial.model, entries={"session.intra_op.allow_spinning": "0"}))
    cache = dict(ports.empty_cache)
    for inputs in trial.inputs(ports):
        outputs = engine.run(inputs | cache)
        # After its first run, a merged decoder gives nothing for the encoder's keys and values, which stay as they are.
        cache |= {past: outputs[present] for present, past in ports.carry.items() if outputs[present].size}
        yield {"logits": outputs["logits"][:, -1:].copy()}


def expected_logits(trial: Trial, ports: Ports) -> list[Arrays]:
    """Return ONNX Runtime's for each run. They are kept, and also serve a later trial of fewer steps."""
    path = WORK / "answers" / f"{trial.form}-{len(trial.prompt)}-onnxruntime-{peer.VERSION}.npy"
    runs = 1 + len(trial.steps)
    if not path.exists() or path.stat().st_mtime < trial.model.stat().st_mtime or len(np.load(path)) < runs:
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part.npy")
        np.save(unfinished, [outputs["logits"] for outputs in their_logits(trial, ports)])
        unfinished.replace(path)
    return [{"logits": logits} for logits in np.load(path)[:runs]]


def check(driver: Driver, trial: Trial, tolerance: float) -> str:
    """Return a description of the agreement, or raise an exception."""
    ports = read_ports(trial.model)
    expected = expected_logits(trial, ports)
    errors, same_choices = [], 0
    with driver.load(trial.model, carry=ports.carry, last_position=["logits"]) as ours:
        for step, (inputs, want) in enumerate(zip(trial.inputs(ports), expected, strict=True)):
            try:
                got = ours.run(inputs if step else inputs | ports.empty_cache)
                errors.append(compare(got, want, tolerance=tolerance))
            except (Disagreement, Refusal) as failure:
                raise type(failure)(f"at step {step}: {failure}") from failure
            same_choices += int(got["logits"].argmax() == want["logits"].argmax())
        if trial.form == INT8_FORM and median(errors) > INT8_MEDIAN:
            raise Disagreement(f"the median step is off by {median(errors):.2f} of its norm")
        note = f", {len(ours.fallbacks)} nodes on the CPU" if ours.fallbacks else ""
        return f"{len(errors)} runs on {ours.device}{note}, error {max(errors):.0e}, same top token in {same_choices}"


def check_all(driver: Driver, options: argparse.Namespace) -> int:
    """Print a line for each trial, and return the exit status."""
    status = 0
    for form in options.forms:
        tolerance = FORMS[form] if options.precision == "f32" else max(FORMS[form], HALF_TOLERANCE)
        for trial in trials(form, options.prompts, options.steps):
            try:
                outcome = f"ok: {check(driver, trial, tolerance)}"
            except (Disagreement, Refusal) as failure:
                outcome, status = f"FAILED: {failure}", 1
            print(f"{form:<25} after {len(trial.prompt):<5} {outcome}", flush=True)
    return status
