// The window of a convolution that is computed in tiles. It slides over two spatial axes, or with VOLUME three. Axis x is
// the innermost.

// Each axis arrives as two vectors, with no lane to spare: a kernel's arguments may be limited to 256 bytes.
#if VOLUME
typedef int4 axes;
#define WINDOW_LIST(V) PLANE_LIST(V) V(int4, z_course) V(int2, z_taps)
#define ALONG(vector, lane) (axes)(x_##vector.lane, y_##vector.lane, z_##vector.lane, 1)
#else
typedef int2 axes;
#define WINDOW_LIST(V) PLANE_LIST(V)
#define ALONG(vector, lane) (axes)(x_##vector.lane, y_##vector.lane)
#endif
#define PLANE_LIST(V) V(int4, x_course) V(int2, x_taps) V(int4, y_course) V(int2, y_taps)

typedef struct {
    axes in, out, stride, before, size, dilation;
} window;

#define THE_WINDOW \
    {ALONG(course, s0), ALONG(course, s1), ALONG(course, s2), ALONG(course, s3), ALONG(taps, s0), ALONG(taps, s1)}

// An origin is where the first tap of one output pixel falls.
typedef struct {
    axes start;
    int image;
} origin;

INLINE origin locate(window w, uint pixel) {
    axes at = 0;
    at.x = pixel % w.out.x;
    pixel /= w.out.x;
    at.y = pixel % w.out.y;
    pixel /= w.out.y;
#if VOLUME
    at.z = pixel % w.out.z;
    pixel /= w.out.z;
#endif
    origin o;
    o.start = TRANSPOSED ? at + w.before : at * w.stride - w.before;
    o.image = pixel;
    return o;
}

// source returns the number of the input pixel under a tap, or -1 in the padding.
INLINE int source(window w, origin o, axes tap) {
#if TRANSPOSED
    axes spread = o.start - tap * w.dilation;
    axes at = spread / w.stride;
    if (any(at * w.stride != spread))
        return -1;
#else
    axes at = o.start + tap * w.dilation;
#endif
    bool inside = ((uint)at.x < (uint)w.in.x) & ((uint)at.y < (uint)w.in.y);
    uint plane = o.image;
#if VOLUME
    inside &= (uint)at.z < (uint)w.in.z;
    plane = plane * w.in.z + at.z;
#endif
    return inside ? (int)((plane * w.in.y + at.y) * w.in.x + at.x) : -1;
}

INLINE axes next_tap(window w, axes tap) {
    if (++tap.x == w.size.x) {
        tap.x = 0;
        tap.y++;
    }
#if VOLUME
    if (tap.y == w.size.y) {
        tap.y = 0;
        tap.z++;
    }
#endif
    return tap;
}

INLINE axes nth_tap(window w, uint n) {
    axes tap = 0;
    tap.x = n % w.size.x;
    tap.y = n / w.size.x;
#if VOLUME
    tap.z = tap.y / w.size.y;
    tap.y %= w.size.y;
#endif
    return tap;
}
