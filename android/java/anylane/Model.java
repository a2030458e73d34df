package anylane;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;

/** An ONNX or TFLite model that is ready to run. Many threads may run it at once. Only {@link #close} releases it. */
public final class Model implements AutoCloseable {
  private final AtomicLong handle;
  private final String device, reason;
  private final List<Port> inputs, outputs;

  private Model(String path, ByteBuffer data, Options options) {
    long model =
        Native.load(Native.encode(path), data, Native.encode(options.device), Native.encode(options.cache),
            options.precision.ordinal(), options.threads);
    handle = new AtomicLong(model);
    List<String> texts = new ArrayList<>();
    int inputCount = Native.describe(model, texts), count = texts.size() - 2;
    device = texts.get(0);
    reason = texts.get(1);

    Layouts layouts = new Layouts(count);
    float[] scales = new float[count];
    int[] zeroPoints = new int[count];
    Native.ports(model, layouts.numbers, scales, zeroPoints);
    List<Port> ports = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      ports.add(new Port(texts.get(2 + i), layouts.type(i), layouts.shape(i), scales[i], zeroPoints[i]));
    }
    inputs = Collections.unmodifiableList(ports.subList(0, inputCount));
    outputs = Collections.unmodifiableList(ports.subList(inputCount, count));
  }

  /** Loads a file. Weights that are kept in other files must be in its folder. */
  public static Model load(File file, Options options) {
    return new Model(file.getAbsolutePath(), null, options);
  }

  /** Loads what remains in a direct buffer, such as a mapped asset. The model does not keep the buffer. */
  public static Model load(ByteBuffer data, Options options) {
    return new Model(null, Native.remainder("the model", data), options);
  }

  /** Loads all that a stream holds, such as an asset, and closes the stream. For a large model, map it instead. */
  public static Model load(InputStream stream, Options options) throws IOException {
    ByteArrayOutputStream all = new ByteArrayOutputStream();
    try (InputStream in = stream) {
      byte[] part = new byte[1 << 16];
      for (int n; (n = in.read(part)) >= 0; ) all.write(part, 0, n);
    }
    return new Model(null, ByteBuffer.allocateDirect(all.size()).put(all.toByteArray()), options);
  }

  /** Describes what the model runs on, such as "CPU (neon)". */
  public String device() {
    return device;
  }

  /** Says why the model is on the CPU although it might have had a GPU, and what to do. Otherwise it is empty. */
  public String reason() {
    return reason;
  }

  public List<Port> inputs() {
    return inputs;
  }

  public List<Port> outputs() {
    return outputs;
  }

  /** Runs the model on tensors in the order of {@link #inputs}, and returns new ones in the order of {@link #outputs}. */
  public Tensor[] run(Tensor... in) {
    Tensor[] out = new Tensor[outputs.size()];
    for (int i = 0; i < out.length; i++) out[i] = new Tensor();
    runInto(in, out);
    return out;
  }

  /**
   * Does what {@link #run} does, for a caller that reuses its outputs, such as those of an earlier run. Each keeps
   * its memory, which must be large enough, and gets the result's type and shape.
   */
  public void runInto(Tensor[] in, Tensor[] out) {
    ByteBuffer[] buffers = new ByteBuffer[in.length + out.length];
    Layouts layouts = new Layouts(buffers.length);
    for (int i = 0; i < in.length; i++) {
      buffers[i] = in[i].memory;
      layouts.set(i, in[i].type, in[i].shape);
    }
    for (int i = 0; i < out.length; i++) buffers[in.length + i] = out[i].writable();
    Native.run(handle.get(), buffers, layouts.numbers, in.length);
    for (int i = 0; i < out.length; i++) out[i].take(buffers, layouts, in.length + i);
  }

  /** Waits for the runs in progress and releases the model. Closing again does nothing. */
  @Override
  public void close() {
    long model = handle.getAndSet(0);
    if (model != 0) Native.close(model);
  }
}
