package anylane;

import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Runs a model with state, such as a recurrent one: some outputs of each run are carried into inputs of the next, and
 * stay on the device, as do the model's own variables. Its runs take turns. Only {@link #close} releases it.
 */
public final class ModelStream implements AutoCloseable {
  private final AtomicLong handle;
  private final boolean[] isCarriedOutput;

  ModelStream(long handle, boolean[] isCarriedOutput) {
    this.handle = new AtomicLong(handle);
    this.isCarriedOutput = isCarriedOutput;
  }

  /**
   * Is {@link Model#run}, with the same lists. The first run must be given each carried input. After that, null takes
   * what the last run left, and a tensor starts afresh. A carried output is null in the result. A run that fails leaves
   * what is carried as it was.
   */
  public Tensor[] run(Tensor... in) {
    Tensor[] out = new Tensor[isCarriedOutput.length];
    for (int i = 0; i < out.length; i++) {
      if (!isCarriedOutput[i]) out[i] = new Tensor();
    }
    runInto(in, out);
    return out;
  }

  /** Is {@link Model#runInto}. A carried output may be null, and is left as it is. */
  public void runInto(Tensor[] in, Tensor[] out) {
    Tensor[] results = out.clone();
    for (int i = 0; i < Math.min(out.length, isCarriedOutput.length); i++) {
      if (isCarriedOutput[i]) {
        results[i] = null;
      } else if (out[i] == null) {
        throw new NullPointerException("output " + i + " is null, and is not carried");
      }
    }
    Model.run(handle.get(), true, in, results);
  }

  /** Returns a copy of what the next run will get for a carried input or a variable. */
  public Tensor carried(String input) {
    ByteBuffer[] buffers = new ByteBuffer[1];
    Layouts layouts = new Layouts(1);
    Native.carried(handle.get(), Native.encode(input), buffers, layouts.numbers);
    Tensor result = new Tensor();
    result.take(buffers, layouts, 0);
    return result;
  }

  /** Gives the variables their initial values. The next run must be given each carried input, as the first was. */
  public void reset() {
    Native.reset(handle.get());
  }

  /** Waits for a run in progress and releases the state. Closing again does nothing. */
  @Override
  public void close() {
    long stream = handle.getAndSet(0);
    if (stream != 0) Native.close(stream);
  }
}
