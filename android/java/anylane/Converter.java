package anylane;

import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Turns frames of any size into a model's input of three channels, in which a level from 0 to 255 becomes
 * (level * scale - mean) / std. Many threads may use it at once.
 */
public final class Converter implements AutoCloseable {
  /** What happens to a frame whose proportions are not the tensor's. */
  public enum Fit {
    /** It is stretched, which is the default. */
    STRETCH,
    /** Its largest centre of those proportions is kept. */
    CROP,
    /** It is kept whole, between black bars. */
    LETTERBOX
  }

  /** Describes the tensor. Left alone, it is FLOAT32 from 0 to 1, of shape [1, 3, height, width], with red first. */
  public static final class Builder {
    private final int width, height;
    private Fit fit = Fit.STRETCH;
    private Type type = Type.FLOAT32;
    private boolean channelsLast, bgr;
    private float scale;
    private float[] mean = new float[3], std = new float[3];

    public Builder(int width, int height) {
      this.width = width;
      this.height = height;
    }

    public Builder fit(Fit how) {
      fit = how;
      return this;
    }

    /** Takes FLOAT32, UINT8 or INT8. */
    public Builder type(Type elements) {
      type = elements;
      return this;
    }

    /** Makes the shape [1, height, width, 3]. */
    public Builder channelsLast() {
      channelsLast = true;
      return this;
    }

    /** Puts blue first. */
    public Builder bgr() {
      bgr = true;
      return this;
    }

    /** Replaces the default of 1/255, or for an integer type 1. */
    public Builder scale(float factor) {
      scale = factor;
      return this;
    }

    public Builder mean(float red, float green, float blue) {
      mean = new float[] {red, green, blue};
      return this;
    }

    public Builder std(float red, float green, float blue) {
      std = new float[] {red, green, blue};
      return this;
    }

    public Converter build() {
      int[] numbers = {width, height, fit.ordinal(), type.number(), channelsLast ? 1 : 0, bgr ? 1 : 0};
      float[] levels = {scale, mean[0], mean[1], mean[2], std[0], std[1], std[2]};
      return new Converter(Native.newConverter(numbers, levels));
    }
  }

  private final AtomicLong handle;

  private Converter(long converter) {
    handle = new AtomicLong(converter);
  }

  /** Returns a new tensor. */
  public Tensor convert(Frame frame) {
    return convertInto(frame, new Tensor());
  }

  /** Fills and returns a tensor that is large enough, such as an earlier result. */
  public Tensor convertInto(Frame frame, Tensor result) {
    ByteBuffer[] buffers = {result.writable()};
    Layouts layouts = new Layouts(1);
    Native.convert(handle.get(), frame.y, frame.u, frame.v, frame.numbers(), buffers, layouts.numbers);
    result.take(buffers, layouts, 0);
    return result;
  }

  /** Waits for the frames in progress and releases the converter. Closing again does nothing. */
  @Override
  public void close() {
    long converter = handle.getAndSet(0);
    if (converter != 0) Native.close(converter);
  }
}
