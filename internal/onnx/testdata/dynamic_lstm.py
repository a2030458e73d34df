"""Writes dynamic_lstm.tar.gz: DynamicQuantizeLSTM on one sequence, with ONNX Runtime's answers.

With several sequences ONNX Runtime quantises their states by one range, which anylane does not.
"""

import numpy as np
from recording import MS, RNG, f, f32, one, s8, save, u8

STEPS, INPUTS, SIZE = 9, 7, 19

if __name__ == "__main__":
    for weights, zero, count in ((s8, np.int8(0), (2, 4 * SIZE)), (u8, np.uint8(101), (2,))):
        scales = [a for _ in "WR" for a in (f32(RNG.uniform(0.002, 0.004, count)), np.full(count, zero))]
        matrices = weights(2, INPUTS, 4 * SIZE), weights(2, SIZE, 4 * SIZE)
        inputs = [f(STEPS, 1, INPUTS), *matrices, f(2, 8 * SIZE), None, f(2, 1, SIZE), None, None, *scales]
        one(MS + "DynamicQuantizeLSTM", *inputs, outputs="yhc", hidden_size=SIZE, direction="bidirectional")
    save("dynamic_lstm.tar.gz")
