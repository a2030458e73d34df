package anylane;

import java.util.Arrays;

/** The types and shapes of some tensors, as the JNI layer takes them: for each, its type, its rank and 8 dimensions. */
final class Layouts {
  static final int MAX_RANK = 8;
  private static final int EACH = 2 + MAX_RANK;

  final long[] numbers;

  Layouts(int count) {
    numbers = new long[count * EACH];
  }

  void set(int index, Type type, long[] shape) {
    numbers[index * EACH] = type.number();
    numbers[index * EACH + 1] = shape.length;
    System.arraycopy(shape, 0, numbers, index * EACH + 2, shape.length);
  }

  Type type(int index) {
    return Type.values()[(int) numbers[index * EACH] - 1];
  }

  /** Returns null if the rank varies. */
  long[] shape(int index) {
    int first = index * EACH + 2, rank = (int) numbers[first - 1];
    return rank < 0 ? null : Arrays.copyOfRange(numbers, first, first + rank);
  }
}
