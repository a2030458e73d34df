// ops.Unpack. A work-item takes one group. DIVIDE divides a NUMBER.

#ifndef DIVIDE
#define DIVIDE(x, y) ((x) / (y))
#endif

kernel void unpack_digits(PACKING_PARAMETERS, INPUT(W, words), OUTPUT(uchar, digits) FAULT_LIST(AS_VALUE, AS_MEMORY)) {
    if (OUTSIDE_GRID)
        return;
    uint start = (uint)ID(1) % WORD_BITS * group_bits;
    int word = (uint)ID(1) / WORD_BITS * group_bits + start / WORD_BITS;
    NUMBER number = 0;
    for (int bit = -(int)(start % WORD_BITS); bit < group_bits; bit += WORD_BITS, word++)
        number |= bit < 0 ? (NUMBER)WORD(word) >> -bit : (NUMBER)WORD(word) << bit;
    number &= ((NUMBER)2 << (group_bits - 1)) - 1;

    for (int i = ID(1) * group_size; i < (ID(1) + 1) * group_size; i++) {
        NUMBER rest = DIVIDE(number, (NUMBER)radix);
        if (i < digit_count)
            DIGIT(i) = number - rest * radix;
        number = rest;
    }
    if (number != 0)
        RECORD_FAULT;
}
