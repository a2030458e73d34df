package anylane;

import java.io.FileDescriptor;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.List;

/** The C library, through jni/native.c. Every buffer that goes there is direct, and is used whole. */
final class Native {
  static {
    System.loadLibrary("anylane");
    System.loadLibrary("anylane_jni");
  }

  private Native() {}

  static native void close(long handle);

  /** Appends the id, the kind and the name of each. */
  static native void devices(List<String> texts);

  static native byte[] diagnose(boolean full, boolean json);

  // The texts and the numbers are the fields of anylane_options, in order.

  static native long loadFile(ByteBuffer path, ByteBuffer[] texts, int[] numbers);

  static native long loadDescriptor(FileDescriptor file, long offset, long length, ByteBuffer[] texts, int[] numbers);

  static native long loadBuffer(ByteBuffer data, ByteBuffer[] texts, int[] numbers);

  /** The size that is expected may be wrong. */
  static native long loadStream(InputStream in, int expectedSize, ByteBuffer[] texts, int[] numbers) throws IOException;

  /** Appends the device, the reason and the name of each port, and returns the number of inputs. */
  static native int describe(long model, List<String> texts);

  static native void ports(long model, long[] layouts, float[] scales, int[] zeroPoints);

  /** The inputs come first. An output whose buffer is null gets a new one. */
  static native void run(long handle, boolean isStream, ByteBuffer[] buffers, long[] layouts, int inputs);

  /** The names are those of an output and its input, by turns. */
  static native long newStream(long model, ByteBuffer[] names);

  /** The result is like an output of a run. */
  static native void carried(long stream, ByteBuffer input, ByteBuffer[] buffers, long[] layouts);

  static native void reset(long stream);

  /** The arrays hold the fields of anylane_conversion, in order. */
  static native long newConverter(int[] numbers, float[] levels);

  /** The numbers are those of anylane_frame, in order. The result is like an output of a run. */
  static native void convert(
      long converter, ByteBuffer y, ByteBuffer u, ByteBuffer v, int[] numbers, ByteBuffer[] buffers, long[] layouts);

  static String decode(byte[] text) {
    return new String(text, StandardCharsets.UTF_8);
  }

  /** Returns a C string, or null for null. */
  static ByteBuffer encode(String text) {
    if (text == null) return null;
    if (text.indexOf('\0') >= 0) throw new IllegalArgumentException("a name holds a zero character");
    byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
    return allocate(bytes.length + 1).put(bytes);
  }

  /** Returns what remains of a buffer, which it leaves as it is. */
  static ByteBuffer remainder(String name, ByteBuffer buffer) {
    if (!buffer.isDirect()) {
      throw new IllegalArgumentException(name + " is not a direct buffer; make it with ByteBuffer.allocateDirect");
    }
    return buffer.slice();
  }

  // The JNI layer calls the methods below.

  static ByteBuffer allocate(long size) {
    if (size > Integer.MAX_VALUE) throw new IllegalArgumentException("a buffer cannot hold " + size + " bytes");
    return ByteBuffer.allocateDirect((int) size).order(ByteOrder.nativeOrder());
  }

  static void append(List<String> texts, byte[] text) {
    texts.add(decode(text));
  }

  static void fail(int status, byte[] message) {
    throw new AnylaneException(AnylaneException.Code.values()[status - 1], decode(message));
  }
}
