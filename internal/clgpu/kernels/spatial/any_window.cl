// A window over any number of spatial axes, for what the kernels of block.cl do not take. A work-item makes one channel of one
// pixel. The grid is channels, pixels of an image, and images.

// A table has these for each axis, the innermost first. The taps that count towards a mean lie between the last two.
enum { INPUT_SIZE, OUTPUT_SIZE, STRIDE, BEFORE, TAPS, DILATION, COUNTED_FROM, COUNTED_TO, AXIS_FIELDS };

// A tap that meets no input is on padding that counts, or else beyond it.
enum { BEYOND = -2, ON_PADDING };

// The window has so many lines along its innermost axis, and an image of the input so many pixels.
#define WINDOW_PARAMETERS int4 items, int axes, int lines, int pixels, INPUT(int, window)

// under returns the place of the input under a tap. With TRANSPOSED, it is the input that the tap spreads to the output.
INLINE int under(int output, int tap, global const int *axis) {
    int at = output * axis[STRIDE] + tap * axis[DILATION] - axis[BEFORE];
    if (TRANSPOSED) {
        at = output + axis[BEFORE] - tap * axis[DILATION];
        if (at < 0 || peel(&at, axis[STRIDE]) != 0)
            return BEYOND;
    }
    return at >= 0 && at < axis[INPUT_SIZE] ? at : at >= axis[COUNTED_FROM] && at < axis[COUNTED_TO] ? ON_PADDING : BEYOND;
}

// joined is the pixel at a place along a line of pixels, either of which may be missing.
INLINE int joined(int line, int at, int width) { return line < 0 || at < 0 ? min(line, at) : line * width + at; }

// line_under is under for all the axes but the innermost. It numbers lines within an image.
INLINE int line_under(int output, int tap, int axes, global const int *window) {
    int line = 0;
    for (int i = 1, pitch = 1; i < axes; i++) {
        window += AXIS_FIELDS;
        line = joined(under(peel(&output, window[OUTPUT_SIZE]), peel(&tap, window[TAPS]), window), line, pitch);
        pitch *= window[INPUT_SIZE];
    }
    return line;
}

#define LOCATE_PIXEL                                                           \
    if (OUTSIDE_GRID)                                                          \
        return;                                                                \
    window += window_at;                                                       \
    int output_line = ID(1), output = peel(&output_line, window[OUTPUT_SIZE]); \
    int result_at = (ID(2) * items.y + ID(1)) * items.x + ID(0)

// In EACH_TAP, SOURCE is the pixel of the image under the tap, and TAP_NUMBER the tap's.
#define EACH_TAP                                             \
    for (int tap_line = 0; tap_line < lines; tap_line++)     \
        for (int tap = 0, line = line_under(output_line, tap_line, axes, window); tap < window[TAPS]; tap++)
#define SOURCE joined(line, under(output, tap, window), window[INPUT_SIZE])
#define TAP_NUMBER (tap_line * window[TAPS] + tap)
