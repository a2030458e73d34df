import anylane.*;
import anylane.AnylaneException.Code;
import java.io.*;
import java.nio.*;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.LockSupport;

/** Takes the arguments of client.c and does what it does, then checks frames and the virtual machine's own signals. */
public class Client {
  static void check(boolean condition, Object what) {
    if (!condition) throw new AssertionError(what);
  }

  static <T extends Throwable> T thrown(Class<T> kind, Runnable action) {
    try {
      action.run();
    } catch (Throwable t) {
      return kind.cast(t);
    }
    throw new AssertionError("no " + kind);
  }

  static void refused(Code code, String phrase, Runnable action) {
    AnylaneException e = thrown(AnylaneException.class, action);
    check(e.code() == code && e.getMessage().contains(phrase), e.code() + ": " + e);
  }

  static Tensor recorded(String folder, int index, Port port) throws IOException {
    byte[] bytes = Files.readAllBytes(Paths.get(folder, "" + index));
    return new Tensor(port.type, ByteBuffer.allocateDirect(bytes.length + 4).putInt(0).put(bytes).position(4), port.shape());
  }

  static void compare(Tensor got, Tensor want) {
    check(Arrays.equals(got.shape(), want.shape()), got);
    float[] a = got.toFloats(), b = want.toFloats();
    double error = 0, length = 0;
    for (int i = 0; i < b.length; i++) {
      error += (a[i] - b[i]) * (a[i] - b[i]);
      length += b[i] * b[i];
    }
    check(error <= 1e-8 * length, "an error of " + Math.sqrt(error / length));
  }

  static int[] nothing;
  static int zero;

  static int descend(int depth) {
    return descend(depth + 1) + 1;
  }

  /** The virtual machine learns of each of these by a signal. */
  static void faults() {
    thrown(NullPointerException.class, () -> zero = nothing.length);
    thrown(ArithmeticException.class, () -> zero = 1 / zero);
    thrown(StackOverflowError.class, () -> descend(0));
  }

  public static void main(String[] arguments) throws Exception {
    File file = new File(arguments[0]);
    String folder = arguments[1];
    if (System.getenv("STORM") != null) {
      Thread storm = new Thread(() -> {
        for (;; LockSupport.parkNanos(100_000)) thrown(NullPointerException.class, () -> zero = nothing.length);
      });
      storm.setDaemon(true);
      storm.start();
    }
    for (Device d : Device.list()) System.out.println(d.id + " is a " + d.kind + ": " + d.name);
    Model model = Model.load(new FileInputStream(file), new Options().device(arguments[2]).cache(new File(folder)));
    System.out.println("running on " + model.device() + "\nreason: " + model.reason());
    if (!model.reason().isEmpty()) System.out.println(Device.diagnose() + Device.diagnoseAsJson());

    Tensor[] in = {recorded(folder, 0, model.inputs().get(0))};
    Callable<Void> work = () -> {
      Tensor[] out = model.run(in);
      for (int round = 0; round < 2; round++) {
        for (int i = 0; i < out.length; i++) {
          compare(out[i], recorded(folder, 1 + i, model.outputs().get(i)));
          out[i].buffer().putFloat(Float.NaN);
        }
        model.runInto(in, out);
      }
      return null;
    };
    int threads = Integer.parseInt(arguments[3]);
    for (Callable<Void> task : Arrays.<Callable<Void>>asList(work, () -> { faults(); return work.call(); })) {
      ExecutorService pool = Executors.newFixedThreadPool(threads);
      List<Future<Void>> results = pool.invokeAll(Collections.nCopies(threads, task));
      pool.shutdown();
      for (Future<Void> result : results) result.get();
    }
    System.out.println("ended on " + model.device());
    faults();
    misuse(model, in, file);
    frames();
    System.out.println("passed");
  }

  static void misuse(Model model, Tensor[] in, File file) throws InterruptedException {
    Options cpu = new Options().device("cpu").precision(Options.Precision.F16);
    Model.load(file, cpu).close();
    refused(Code.BAD_MODEL, "no such file", () -> Model.load(new File("/no/such/\ud83d\ude00"), cpu));
    refused(Code.BAD_MODEL, "loading", () -> Model.load(ByteBuffer.allocateDirect(0), cpu));
    refused(Code.NO_DEVICE, "\ud83d\ude00", () -> Model.load(file, new Options().device("\ud83d\ude00")));
    refused(Code.BAD_ARGUMENT, "got 0 inputs", () -> model.run());
    refused(Code.BAD_ARGUMENT, "int64[1]", () -> model.run(Tensor.of(new long[] {1}, 1)));
    Tensor[] out = new Tensor[model.outputs().size()];
    thrown(NullPointerException.class, () -> model.runInto(in, out));
    Arrays.fill(out, Tensor.zeros(Type.UINT8, 3));
    refused(Code.TOO_SMALL, "has 3", () -> model.runInto(in, out));
    out[0] = new Tensor(Type.UINT8, ByteBuffer.allocateDirect(99).asReadOnlyBuffer(), 99);
    for (Runnable mistake : Arrays.<Runnable>asList(
        () -> model.runInto(in, out), () -> Model.load(ByteBuffer.allocate(4), cpu), () -> Tensor.of(new float[3], 2, 2),
        () -> Tensor.zeros(Type.BOOL, -1, -1), () -> Tensor.zeros(Type.BOOL, 1L << 32, 1L << 32),
        () -> new Tensor(Type.INT32, ByteBuffer.allocateDirect(7), 2))) {
      thrown(IllegalArgumentException.class, mistake);
    }

    CountDownLatch running = new CountDownLatch(1);
    Thread closer = new Thread(() -> {
      while (running.getCount() > 0) Thread.yield();
      model.close();
    });
    closer.start();
    refused(Code.CLOSED, "not an open model", () -> {
      for (;; running.countDown()) model.run(in);
    });
    closer.join();
    model.close();
  }

  static ByteBuffer bytes(int... values) {
    ByteBuffer buffer = ByteBuffer.allocateDirect(values.length);
    for (int value : values) buffer.put((byte) value);
    return buffer.flip();
  }

  static ByteBuffer part(ByteBuffer buffer, int from, int to) {
    return buffer.duplicate().position(from).limit(to);
  }

  static void levels(Tensor got, int... want) {
    ByteBuffer buffer = got.buffer();
    check(buffer.remaining() == want.length, got);
    for (int i = 0; i < want.length; i++) {
      check(Math.abs((buffer.get(i) & 255) - want[i]) <= 1, "level " + i + " is " + (buffer.get(i) & 255));
    }
  }

  /** The frame is 4 by 2 with a gap after each row: red on the left, and blue on the right. */
  static void frames() {
    ByteBuffer y = bytes(76, 76, 29, 29, 0, 76, 76, 29, 29), nv21 = bytes(255, 85, 107, 255), nv12 = bytes(85, 255, 255, 107);
    Frame[] frames = {
      Frame.yuv420(4, 2, y, 5, part(nv21, 1, 4), part(nv21, 0, 3), 4, 2),
      Frame.yuv420(4, 2, y, 5, part(nv12, 0, 3), part(nv12, 1, 4), 4, 2),
      Frame.yuv420(4, 2, y, 5, bytes(85, 255), bytes(255, 107), 2, 1),
      Frame.yuv420(4, 2, y, 5, bytes(85, 0, 255), bytes(255, 0, 107), 3, 2),
      Frame.yuv420(4, 2, bytes(81, 81, 41, 41, 81, 81, 41, 41), 4, bytes(90, 240), bytes(240, 110), 2, 1).videoRange(),
      Frame.rgba(2, 1, bytes(255, 0, 0, 255, 0, 0, 255, 255), 8),
    };
    try (Converter wide = new Converter.Builder(2, 1).type(Type.UINT8).channelsLast().build();
        Converter tall = new Converter.Builder(1, 2).type(Type.UINT8).bgr().build();
        Converter boxed = new Converter.Builder(2, 3).type(Type.UINT8).fit(Converter.Fit.LETTERBOX).build();
        Converter centre = new Converter.Builder(1, 1).fit(Converter.Fit.CROP).mean(0.5f, 1, 0).std(1, 4, 0.5f).build()) {
      for (Frame frame : frames) {
        Tensor result = wide.convert(frame);
        levels(result, 255, 0, 0, 0, 0, 255);
        levels(boxed.convert(frame), 0, 0, 255, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 255, 0, 0);
        levels(tall.convertInto(frame.rotation(90), result), 0, 255, 0, 0, 255, 0);
        levels(tall.convert(frame.rotation(-90)), 255, 0, 0, 0, 0, 255);
        levels(wide.convert(frame.rotation(0).mirror()), 0, 0, 255, 255, 0, 0);
      }
      Frame stripes = Frame.rgba(3, 1, bytes(9, 9, 9, 255, 255, 0, 51, 255, 9, 9, 9, 255), 12);
      compare(centre.convert(stripes), Tensor.of(new float[] {0.5f, -0.25f, 0.4f}, 1, 3, 1, 1));

      refused(Code.BAD_ARGUMENT, "multiple of 90", () -> wide.convert(frames[0].rotation(45)));
      refused(Code.BAD_ARGUMENT, "at least 3", () -> wide.convert(Frame.yuv420(4, 2, y, 5, bytes(1), nv21, 4, 2)));
      refused(Code.BAD_ARGUMENT, "step of 0", () -> wide.convert(Frame.yuv420(4, 2, y, 5, nv12, nv21, 4, 0)));
      refused(Code.BAD_ARGUMENT, "", () -> wide.convert(Frame.yuv420(4, 2, y, 6, nv12, nv21, 4, 2)));
      refused(Code.BAD_ARGUMENT, "", () -> wide.convert(Frame.rgba(1 << 30, 1 << 30, y, -4)));
      refused(Code.TOO_SMALL, "has 5", () -> wide.convertInto(stripes, Tensor.zeros(Type.BOOL, 5)));
    }
    refused(Code.BAD_ARGUMENT, "", () -> new Converter.Builder(0, 1).build());
    refused(Code.BAD_ARGUMENT, "", () -> new Converter.Builder(1, 1).type(Type.INT64).build());
  }
}
