"""CLBlast's SGEMM on an OpenCL device, through the C interfaces of both."""

import ctypes
from ctypes import byref, c_float, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]

# As in cl.h and clblast_c.h.
ALL_TYPES, DEVICE_NAME, PROFILING, COPY_HOST, COMMAND_END = 0xFFFFFFFF, 0x102B, 2, 32, 0x1283
ROW_MAJOR, AS_IT_IS = 101, 111


def check(status: int, function: str) -> None:
    if status != 0:
        raise OSError(f"{function} returned {status}")


class CLBlast:
    """A queue on the device of a given name."""

    def __init__(self, name: str) -> None:
        self.cl, self.blast = ctypes.CDLL("libOpenCL.so.1"), ctypes.CDLL("libclblast.so.1")
        device = self.find(name)
        self.context = self.create("clCreateContext", None, 1, byref(device), None, None)
        self.queue = self.create("clCreateCommandQueue", self.context, device, c_uint64(PROFILING))

    def find(self, name: str) -> c_void_p:
        platforms, devices, count = (c_void_p * 16)(), (c_void_p * 64)(), c_uint()
        self.call("clGetPlatformIDs", len(platforms), platforms, byref(count))
        for platform in platforms[: count.value]:
            if self.cl.clGetDeviceIDs(c_void_p(platform), c_uint64(ALL_TYPES), len(devices), devices, byref(count)):
                continue
            for device in map(c_void_p, devices[: count.value]):
                text = ctypes.create_string_buffer(256)
                self.call("clGetDeviceInfo", device, DEVICE_NAME, c_size_t(len(text)), text, None)
                if text.value.decode().strip() == name:
                    return device
        raise OSError(f"the OpenCL loader does not offer {name}")

    def call(self, function: str, *arguments: Any) -> None:
        check(getattr(self.cl, function)(*arguments), function)

    def create(self, function: str, *arguments: Any) -> c_void_p:
        status, make = c_int(), getattr(self.cl, function)
        make.restype = c_void_p
        handle = make(*arguments, byref(status))
        check(status.value, function)
        return c_void_p(handle)

    def upload(self, x: Matrix) -> c_void_p:
        data = c_void_p(x.ctypes.data)
        return self.create("clCreateBuffer", self.context, c_uint64(COPY_HOST), c_size_t(x.nbytes), data)

    def end_of(self, event: c_void_p) -> float:
        """Wait for an event and release it. Return when it ended, in seconds of the device's clock."""
        end = c_uint64()
        self.call("clWaitForEvents", 1, byref(event))
        self.call("clGetEventProfilingInfo", event, COMMAND_END, c_size_t(8), byref(end), None)
        self.call("clReleaseEvent", event)
        return end.value * 1e-9


class Product:
    """Two matrices on the device, with room for their product and for CLBlast's padded copies."""

    def __init__(self, on: CLBlast, a: Matrix, b: Matrix) -> None:
        (m, k), n = a.shape, b.shape[1]
        self.on, self.result = on, np.zeros((m, n), np.float32)
        self.problem = (ROW_MAJOR, AS_IT_IS, AS_IT_IS, c_size_t(m), c_size_t(n), c_size_t(k))
        places = [(c_size_t(0), c_size_t(pitch)) for pitch in (k, n, n)]
        size = c_size_t()
        sizing = (*self.problem, *places[0], *places[1], *places[2], byref(on.queue), byref(size))
        check(on.blast.CLBlastSGemmTempBufferSize(*sizing), "CLBlastSGemmTempBufferSize")
        self.scratch = on.upload(np.zeros(size.value // 4 + 1, np.float32))
        self.a, self.b, self.c = ((on.upload(x), *at) for x, at in zip((a, b, self.result), places, strict=True))

    def start(self, event: c_void_p | None = None) -> None:
        operands = (c_float(1), *self.a, *self.b, c_float(0), *self.c)
        done = None if event is None else byref(event)
        multiply = self.on.blast.CLBlastSgemmWithTempBuffer
        check(multiply(*self.problem, *operands, byref(self.on.queue), done, self.scratch), "CLBlastSgemm")

    def run(self) -> Matrix:
        self.start()
        size, data = c_size_t(self.result.nbytes), c_void_p(self.result.ctypes.data)
        self.on.call("clEnqueueReadBuffer", self.on.queue, self.c[0], 1, c_size_t(0), size, data, 0, None, None)
        return self.result

    def time(self, runs: int, behind: "Product") -> float:
        """Return the device's seconds for one of a series that is queued behind a long product, so as not to wait."""
        first, last = c_void_p(), c_void_p()
        behind.start(first)
        for _ in range(runs - 1):
            self.start()
        self.start(last)
        return (self.on.end_of(last) - self.on.end_of(first)) / runs
