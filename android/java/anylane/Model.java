package anylane;

import java.io.File;
import java.io.FileDescriptor;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** An ONNX or TFLite model that is ready to run. Many threads may run it at once. Only {@link #close} releases it. */
public final class Model implements AutoCloseable {
  private final List<Port> inputs, outputs;

  /** Keeps the model open while its description is read. */
  private final Object describing = new Object();

  private volatile long handle;
  private String device, reason;

  private Model(long model) {
    handle = model;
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

  /**
   * Loads a file. Weights that are kept in other files must be in its folder. A model on a GPU may read its files again,
   * so write no other contents to them until it is closed.
   */
  public static Model load(File file, Options options) {
    return new Model(Native.loadFile(Native.encode(file.getAbsolutePath()), options.texts(), options.numbers()));
  }

  /**
   * Loads a part of an open file without copying it, such as an uncompressed asset from AssetManager.openFd. A length
   * of -1 means the rest of the file. The caller closes the descriptor, and may do so at once.
   */
  public static Model load(FileDescriptor file, long offset, long length, Options options) {
    return new Model(Native.loadDescriptor(Objects.requireNonNull(file), offset, length, options.texts(), options.numbers()));
  }

  /** Loads what remains in a direct buffer. The model does not keep the buffer. */
  public static Model load(ByteBuffer data, Options options) {
    return new Model(Native.loadBuffer(Native.remainder("the model", data), options.texts(), options.numbers()));
  }

  /**
   * Loads all that a stream holds, such as a compressed asset, and closes the stream. It is read into native memory, so
   * that the size of Java's heap is no limit. A file or a descriptor spares that copy.
   */
  public static Model load(InputStream stream, Options options) throws IOException {
    long model = 0;
    try (InputStream in = stream) {
      model = Native.loadStream(in, in.available(), options.texts(), options.numbers());
    } catch (IOException | RuntimeException e) {
      if (model != 0) Native.close(model);
      throw e;
    }
    return new Model(model);
  }

  /** Describes what the model runs on, such as "CPU (neon)". With "auto", a run may move it from a GPU to the CPU. */
  public String device() {
    synchronized (describing) {
      describeAgain();
      return device;
    }
  }

  /** Says why the model is on the CPU although it might have had a GPU, and what to do. Otherwise it is empty. */
  public String reason() {
    synchronized (describing) {
      describeAgain();
      return reason;
    }
  }

  private void describeAgain() {
    if (handle == 0) return;
    List<String> texts = new ArrayList<>();
    Native.describe(handle, texts);
    device = texts.get(0);
    reason = texts.get(1);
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
    for (Tensor tensor : in) Objects.requireNonNull(tensor, "an input is null");
    for (Tensor tensor : out) Objects.requireNonNull(tensor, "an output is null");
    run(handle, false, in, out);
  }

  /** Runs a model or a stream. A tensor that is null is one that the stream carries. */
  static void run(long handle, boolean isStream, Tensor[] in, Tensor[] out) {
    ByteBuffer[] buffers = new ByteBuffer[in.length + out.length];
    Layouts layouts = new Layouts(buffers.length);
    for (int i = 0; i < in.length; i++) {
      if (in[i] == null) continue;
      buffers[i] = in[i].memory;
      layouts.set(i, in[i].type, in[i].shape);
    }
    for (int i = 0; i < out.length; i++) {
      if (out[i] != null) buffers[in.length + i] = out[i].writable();
    }

    Native.run(handle, isStream, buffers, layouts.numbers, in.length);
    for (int i = 0; i < out.length; i++) {
      if (out[i] != null) out[i].take(buffers, layouts, in.length + i);
    }
  }

  /** Returns a stream that carries only the model's own variables. A model that assigns resource variables needs one. */
  public ModelStream newStream() {
    return newStream(Collections.<String, String>emptyMap());
  }

  /** Returns a stream that also carries each output named by a key into the input named by its value. */
  public ModelStream newStream(Map<String, String> carry) {
    List<ByteBuffer> names = new ArrayList<>();
    for (Map.Entry<String, String> pair : carry.entrySet()) {
      names.add(Native.encode(pair.getKey()));
      names.add(Native.encode(pair.getValue()));
    }
    boolean[] isCarriedOutput = new boolean[outputs.size()];
    for (int i = 0; i < isCarriedOutput.length; i++) isCarriedOutput[i] = carry.containsKey(outputs.get(i).name);
    return new ModelStream(Native.newStream(handle, names.toArray(new ByteBuffer[0])), isCarriedOutput);
  }

  /** Waits for the runs in progress and releases the model. Closing again does nothing. */
  @Override
  public void close() {
    long model;
    synchronized (describing) {
      describeAgain();
      model = handle;
      handle = 0;
    }
    if (model != 0) Native.close(model);
  }
}
