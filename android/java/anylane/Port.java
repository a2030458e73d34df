package anylane;

import java.util.Arrays;

/** An input or an output of a model. */
public final class Port {
  public final String name;
  public final Type type;

  /** If this is not 0, an element q stands for (q - zeroPoint) * scale. */
  public final float scale;

  public final int zeroPoint;
  private final long[] shape;

  Port(String name, Type type, long[] shape, float scale, int zeroPoint) {
    this.name = name;
    this.type = type;
    this.shape = shape;
    this.scale = scale;
    this.zeroPoint = zeroPoint;
  }

  /** Returns the dimensions, with -1 for each that varies, or null if even their number does. */
  public long[] shape() {
    return shape == null ? null : shape.clone();
  }

  @Override
  public String toString() {
    return name + " " + type + (shape == null ? "[...]" : Arrays.toString(shape));
  }
}
