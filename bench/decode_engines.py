"""The model of qwen.py in anylane and in ONNX Runtime, each with a cache that it keeps from run to run."""

import time
from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np
import qwen
from agreement import Arrays
from ours import Anylane, encode
from peer import OnnxRuntime, Settings
from turns import wait_until_idle

TOKENS: list[int] = np.random.default_rng(0).integers(0, qwen.VOCABULARY, qwen.CONTEXT).tolist()


class CachedDecoder(ABC):
    """An engine that has had the first `length` of TOKENS."""

    length = 0

    @abstractmethod
    def run(self, runs: list[list[int]], warm_ups: int) -> float:
        """Make a run with each list of tokens, from an empty cache if length is 0. Time those after the warm-ups."""

    @abstractmethod
    def logits(self) -> Arrays:
        """Return those of the last run."""

    def feed(self, runs: int, tokens: int, warm_ups: int = 0) -> float:
        starts = range(self.length, self.length + runs * tokens, tokens)
        seconds = self.run([TOKENS[start : start + tokens] for start in starts], warm_ups)
        self.length += runs * tokens
        return seconds

    def prompt(self, tokens: int) -> float:
        """Return the seconds for a prompt."""
        self.length = 0
        return self.feed(1, tokens)

    def decode(self, past: int, tokens: int) -> float:
        """Return the seconds for so many tokens, one at a time, after past others. The last of those warms up."""
        if self.length != past - 1:
            self.prompt(past - 1)
        return self.feed(1 + tokens, 1, warm_ups=1)


class OurDecoder(CachedDecoder):
    def __init__(self, engine: Anylane, dtype: str) -> None:
        self.engine = engine
        self.empty_cache = encode(qwen.empty_cache(dtype))
        self.allocations = self.allocated_bytes = 0  # in the last call of run

    def run(self, runs: list[list[int]], warm_ups: int) -> float:
        start = {} if self.length else self.empty_cache
        cost = self.engine.call("Feed", {"Runs": runs, "Past": self.length, "WarmUps": warm_ups, "Start": start})
        self.allocations, self.allocated_bytes = cost["Allocations"], cost["Bytes"]
        return float(cost["Seconds"])

    def logits(self) -> Arrays:
        return {"logits": self.engine.outputs()["logits"].astype(np.float32)}


class OnnxRuntimeDecoder(CachedDecoder):
    """Each past and its present are bound to one buffer, to which GroupQueryAttention then appends in place."""

    def __init__(self, model: Path, threads: int, spare: int) -> None:
        """A prompt gets a cache with room for spare more tokens, and no more: attention's scratch grows with it."""
        self.session = OnnxRuntime(Settings(model), threads).session
        self.spare = spare
        self.binding = self.session.io_binding()
        self.cache: Arrays = {}
        self.output = np.empty((1, 1, qwen.VOCABULARY), np.float32)
        self.binding.bind_output("logits", "cpu", 0, np.float32, self.output.shape, self.output.ctypes.data)

    def bind_cache(self, capacity: int) -> None:
        shape = (1, qwen.KV_HEADS, capacity, qwen.HEAD_SIZE)
        for present, past in qwen.CACHE.items():
            buffer = np.full(shape, 0, np.float32)  # unlike np.zeros, this takes its page faults now
            self.binding.bind_input(past, "cpu", 0, np.float32, shape, buffer.ctypes.data)
            self.binding.bind_output(present, "cpu", 0, np.float32, shape, buffer.ctypes.data)
            self.cache[past] = buffer

    def run(self, runs: list[list[int]], warm_ups: int) -> float:
        if self.length == 0:
            self.bind_cache(len(runs[0]) + self.spare)
        times, length = [], self.length
        for tokens in runs:
            length += len(tokens)
            inputs = {"input_ids": np.array([tokens], np.int64), "attention_mask": np.ones((1, length), np.int64)}
            for name, array in inputs.items():
                self.binding.bind_cpu_input(name, array)
            start = time.perf_counter()
            self.session.run_with_iobinding(self.binding)
            times.append(time.perf_counter() - start)
        return sum(times[warm_ups:])

    def prompt(self, tokens: int) -> float:
        seconds = super().prompt(tokens)
        wait_until_idle()
        return seconds

    def decode(self, past: int, tokens: int) -> float:
        seconds = super().decode(past, tokens)
        wait_until_idle()
        return seconds

    def logits(self) -> Arrays:
        return {"logits": self.output.copy()}
