package anylane;

import java.nio.ByteBuffer;

/**
 * A picture from a camera or a bitmap, for a {@link Converter}. It shares what remains in direct buffers, and copies
 * nothing. The methods that set something change this frame and return it.
 */
public final class Frame {
  final ByteBuffer y, u, v;
  private final int width, height, yStride, uvStride, uvStep;
  private int rotation;
  private boolean mirror, videoRange;

  private Frame(int width, int height, ByteBuffer y, int yStride, ByteBuffer u, ByteBuffer v, int uvStride, int uvStep) {
    this.width = width;
    this.height = height;
    this.y = y;
    this.yStride = yStride;
    this.u = u;
    this.v = v;
    this.uvStride = uvStride;
    this.uvStep = uvStep;
  }

  /** Takes the three planes of an Image or an ImageProxy in YUV_420_888, with their row and pixel strides. */
  public static Frame yuv420(
      int width, int height, ByteBuffer y, int yStride, ByteBuffer u, ByteBuffer v, int uvStride, int uvPixelStride) {
    return new Frame(width, height, Native.remainder("y", y), yStride, Native.remainder("u", u),
        Native.remainder("v", v), uvStride, uvPixelStride);
  }

  /** Takes four bytes for each pixel, as in RGBA_8888 and in what Bitmap.copyPixelsToBuffer writes. */
  public static Frame rgba(int width, int height, ByteBuffer pixels, int stride) {
    return new Frame(width, height, Native.remainder("pixels", pixels), stride, null, null, 0, 0);
  }

  /** Sets the degrees clockwise that make the picture upright, as ImageInfo.getRotationDegrees gives them. */
  public Frame rotation(int degrees) {
    rotation = degrees;
    return this;
  }

  /** Swaps left and right once the picture is upright. */
  public Frame mirror() {
    mirror = true;
    return this;
  }

  /** Says that luma is from 16 to 235, as a video decoder gives it, and not from 0 to 255, as a camera does. */
  public Frame videoRange() {
    videoRange = true;
    return this;
  }

  int[] numbers() {
    return new int[] {width, height, yStride, uvStride, uvStep, videoRange ? 1 : 0, rotation, mirror ? 1 : 0};
  }
}
