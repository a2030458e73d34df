// The borders of images, numbered as in package ir.

#define CONSTANT_BORDER 0
#define REPLICATE_BORDER 1

// source returns the place in a row of n that place i repeats, or -1 for the constant.
INLINE int source(int border, int i, int n) {
    if (i >= 0 && i < n)
        return i;
    if (border == CONSTANT_BORDER)
        return -1;
    if (border == REPLICATE_BORDER || n == 1)
        return clamp(i, 0, n - 1);
    int period = 2 * (n - 1), periods = abs(i), turned = peel(&periods, period);
    return min(turned, period - turned);
}
