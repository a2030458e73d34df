package anylane;

/** The type of a tensor's elements, in the order of the C library's. */
public enum Type {
  FLOAT32(4), FLOAT64(8), FLOAT16(2),
  INT8(1), INT16(2), INT32(4), INT64(8),
  UINT8(1), UINT16(2), UINT32(4), UINT64(8),
  BOOL(1), BFLOAT16(2);

  /** The size of one element. */
  public final int bytes;

  Type(int bytes) {
    this.bytes = bytes;
  }

  int number() {
    return ordinal() + 1;
  }
}
