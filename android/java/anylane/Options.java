package anylane;

import java.io.File;
import java.nio.ByteBuffer;
import java.util.Objects;

/** How a model is loaded. Each method changes this object and returns it. */
public final class Options {
  /** How exactly a device keeps a model's values. Inputs and outputs are 32 bits in every mode. */
  public enum Precision {
    /** 32 bits throughout, which is the default. */
    F32,
    /** A GPU stores 16 bits and computes in 32. */
    MIXED,
    /** It computes in 16 too, where it can. */
    F16,
    /** A CPU multiplies in bfloat16, where it can. */
    BF16
  }

  private String device = "auto";
  private String cache = "";
  private Precision precision = Precision.F32;
  private int threads;

  /**
   * The default, "auto", takes the best GPU if it computes the model rightly and faster, and otherwise the CPU. "cpu",
   * "gpu" or a {@link Device#id} takes that one or fails.
   */
  public Options device(String name) {
    device = Objects.requireNonNull(name);
    return this;
  }

  /**
   * Keeps a GPU's programs, and the verdict on it, under a folder that is private to the app, such as
   * Context.getCacheDir(). Without one every start builds and checks them anew, which can take seconds, and cannot know
   * that the driver crashed in the last.
   */
  public Options cache(File folder) {
    cache = new File(folder.getAbsoluteFile(), "anylane").getPath();
    return this;
  }

  public Options precision(Precision mode) {
    precision = Objects.requireNonNull(mode);
    return this;
  }

  /** Limits the threads of one run on the CPU. The default, and 0, is one for each big core. */
  public Options threads(int count) {
    threads = count;
    return this;
  }

  ByteBuffer[] texts() {
    return new ByteBuffer[] {Native.encode(device), Native.encode(cache)};
  }

  int[] numbers() {
    return new int[] {precision.ordinal(), threads};
  }
}
