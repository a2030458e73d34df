package anylane.sample;

import anylane.Model;
import anylane.Tensor;
import java.util.Locale;

/** Halves a photo by averaging, and has a model double it again. Pixels are ARGB, as in a Bitmap. */
public final class Upscaling {
  private static final int RUNS = 5;

  private final int width, height;
  private final float[] original;
  private final Tensor[] halved;
  private Tensor[] result;

  /** The width and the height must be even. */
  public Upscaling(int[] pixels, int width, int height) {
    this.width = width;
    this.height = height;
    original = new float[3 * pixels.length];
    float[] small = new float[original.length / 4];
    for (int i = 0; i < original.length; i++) {
      int x = i % width, y = i / width % height, channel = i / pixels.length;
      original[i] = (pixels[y * width + x] >> shiftOf(channel) & 255) / 255f;
      small[(channel * height + y) / 2 * (width / 2) + x / 2] += original[i] / 4;
    }
    halved = new Tensor[] {Tensor.of(small, 1, 3, height / 2, width / 2)};
  }

  private static int shiftOf(int channel) {
    return 16 - 8 * channel;
  }

  /** Runs a model, and says where, how fast and how close to the original. */
  public String measure(Model model) {
    result = model.run(halved);
    long fastest = Long.MAX_VALUE;
    for (int i = 0; i < RUNS; i++) {
      long start = System.nanoTime();
      model.runInto(halved, result);
      fastest = Math.min(fastest, System.nanoTime() - start);
    }
    return String.format(Locale.ROOT, "%.1f ms, %.2f dB on %s %s", fastest / 1e6, psnr(), model.device(), model.reason());
  }

  /** Returns the peak signal-to-noise ratio of the last result, in decibels. */
  private double psnr() {
    float[] levels = result[0].toFloats();
    double squares = 0;
    for (int i = 0; i < levels.length; i++) squares += Math.pow(levels[i] - original[i], 2);
    return -10 * Math.log10(squares / levels.length);
  }

  /** Returns the last result. */
  public int[] pixels() {
    float[] levels = result[0].toFloats();
    int[] pixels = new int[width * height];
    for (int i = 0; i < levels.length; i++) {
      int level = Math.max(0, Math.min(255, Math.round(255 * levels[i])));
      pixels[i % pixels.length] |= 0xff000000 | level << shiftOf(i / pixels.length);
    }
    return pixels;
  }
}
