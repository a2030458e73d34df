// A pool of any type over any_window.cl. RESULT says what it finds. Elements are of type VALUE, and the largest of none is
// LOWEST. Integers are summed in the type SUM, which DIVIDE divides.

enum { LARGEST, PLACE_OF_LARGEST, FLOAT_MEAN, INTEGER_MEAN };

#ifndef DIVIDE
#define DIVIDE(x, y) ((x) / (y))
#endif

kernel void any_pool(WINDOW_PARAMETERS, INPUT(X, x), OUTPUT(Y, y)) {
    LOCATE_PIXEL;
    x += x_at + ID(2) * pixels * items.x + ID(0);

    VALUE largest = LOWEST, pivot = 0;
    SUM sum = 0, differences = 0;
    int place = 0, taps = 0, counted = 0;
    EACH_TAP {
        int source = SOURCE;
        counted += source != BEYOND;
        if (source < 0)
            continue;
        VALUE v = LOAD(X, x + source * items.x);
        if (taps == 0 || v > largest || (v != v && largest == largest)) {
            largest = v;
            place = source;
        }
        pivot = taps == 0 ? v : pivot;
        sum += v;
        differences += v - pivot;
        taps++;
    }

    y += y_at;
    if (RESULT == PLACE_OF_LARGEST) { // as int64
        y[2 * result_at] = place;
        y[2 * result_at + 1] = 0;
    } else if (RESULT == FLOAT_MEAN) { // padding that counts is not in the differences
        STORE(Y, y + result_at, average_of(sum, counted == taps ? differences : sum, pivot, max(counted, 1)));
    } else {
        STORE(Y, y + result_at, RESULT == LARGEST ? largest : (VALUE)DIVIDE(sum, (SUM)max(counted, 1)));
    }
}
