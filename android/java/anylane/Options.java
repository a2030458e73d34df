package anylane;

import java.io.File;
import java.util.Objects;

/** How a model is loaded. Each method changes this object and returns it. */
public final class Options {
  /** How exactly a GPU keeps a model's values. Inputs and outputs are 32 bits in every mode. */
  public enum Precision {
    /** 32 bits throughout, which is the default. */
    F32,
    /** A GPU stores 16 bits and computes in 32. */
    MIXED,
    /** It computes in 16 too, where it can. */
    F16
  }

  String device = "auto";
  String cache = "";
  Precision precision = Precision.F32;
  int threads;

  /**
   * The default, "auto", takes the best GPU, or the CPU if there is none or it refuses the model. "cpu", "gpu" or a
   * {@link Device#id} takes that one or fails.
   */
  public Options device(String name) {
    device = Objects.requireNonNull(name);
    return this;
  }

  /**
   * Keeps a GPU's programs under a folder that is private to the app, such as Context.getCacheDir(). Without one they
   * are built anew at every start, which can take seconds.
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
}
