// A window that slides over two spatial axes, or with VOLUME three. Axis x is the innermost.

#if VOLUME
typedef int4 axes;
#else
typedef int2 axes;
#endif

typedef struct {
    axes in, out, size, stride, dilation, before;
} window;

#define WINDOW_PARAMETERS axes in_size, axes out_size, axes window_size, axes stride, axes dilation, axes before
#define THE_WINDOW {in_size, out_size, window_size, stride, dilation, before}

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
