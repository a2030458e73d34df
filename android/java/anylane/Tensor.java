package anylane;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/**
 * A dense array in row-major order, in a direct buffer that the library uses in place. The garbage collector frees
 * it. Many threads may read a tensor while none writes to it.
 */
public final class Tensor {
  ByteBuffer memory;
  Type type;
  long[] shape;

  /** Makes a result that has no memory yet. */
  Tensor() {
    type = Type.UINT8;
    shape = new long[] {0};
  }

  /** Makes a tensor of what remains in a direct buffer, in the machine's byte order. The two share their memory. */
  public Tensor(Type type, ByteBuffer buffer, long... shape) {
    this.type = type;
    this.shape = shape.clone();
    memory = Native.remainder("the buffer", buffer);
    if (size(type, this.shape) > memory.capacity()) {
      throw new IllegalArgumentException(
          this + " needs " + size(type, this.shape) + " bytes, but the buffer has " + memory.capacity());
    }
  }

  /** Returns a tensor of zeros. */
  public static Tensor zeros(Type type, long... shape) {
    return new Tensor(type, ByteBuffer.allocateDirect(size(type, shape)), shape);
  }

  /** Returns a tensor of FLOAT32 with a copy of the values. */
  public static Tensor of(float[] values, long... shape) {
    Tensor tensor = zeros(Type.FLOAT32, shape).holding(values.length);
    tensor.buffer().asFloatBuffer().put(values);
    return tensor;
  }

  /** Returns a tensor of INT64 with a copy of the values. */
  public static Tensor of(long[] values, long... shape) {
    Tensor tensor = zeros(Type.INT64, shape).holding(values.length);
    tensor.buffer().asLongBuffer().put(values);
    return tensor;
  }

  public Type type() {
    return type;
  }

  public long[] shape() {
    return shape.clone();
  }

  /** Returns a new view of the elements, not a copy of them, in the machine's byte order. */
  public ByteBuffer buffer() {
    ByteBuffer view = memory.duplicate();
    view.limit(size(type, shape));
    return view.slice().order(ByteOrder.nativeOrder());
  }

  /** Returns a copy of the elements, which must be FLOAT32. */
  public float[] toFloats() {
    if (type != Type.FLOAT32) throw new IllegalStateException("the tensor holds " + type + ", not FLOAT32");
    float[] values = new float[size(type, shape) / type.bytes];
    buffer().asFloatBuffer().get(values);
    return values;
  }

  @Override
  public String toString() {
    return type + Arrays.toString(shape);
  }

  /** Returns the memory for a result to go into. */
  ByteBuffer writable() {
    if (memory != null && memory.isReadOnly()) throw new IllegalArgumentException("a result's buffer is read-only");
    return memory;
  }

  /** Takes the memory, type and shape of one result of a call. */
  void take(ByteBuffer[] buffers, Layouts layouts, int index) {
    memory = buffers[index];
    type = layouts.type(index);
    shape = layouts.shape(index);
  }

  private Tensor holding(int count) {
    int needed = size(type, shape) / type.bytes;
    if (count != needed) throw new IllegalArgumentException(this + " needs " + needed + " values, got " + count);
    return this;
  }

  private static int size(Type type, long[] shape) {
    double size = type.bytes;
    for (long dimension : shape) size = dimension < 0 ? Double.NaN : size * dimension;
    if (shape.length > Layouts.MAX_RANK || !(size <= Integer.MAX_VALUE)) {
      throw new IllegalArgumentException(
          "the shape is " + Arrays.toString(shape) + ", expected at most 8 dimensions, none negative, and under 2 GiB");
    }
    return (int) size;
  }
}
