// ops.Pack. A work-item makes one word, from each group that has bits in it.

kernel void pack_digits(PACKING_PARAMETERS, INPUT(uchar, digits), OUTPUT(W, words) FAULT_LIST(AS_VALUE, AS_MEMORY)) {
    if (OUTSIDE_GRID)
        return;
    int rounds = ID(1), group = peel(&rounds, group_bits) * WORD_BITS;
    int bit = -peel(&group, group_bits); // of the word, at which the group starts
    uint first = (rounds * WORD_BITS + group) * group_size, word = 0;
    for (; bit < WORD_BITS && first < digit_count; bit += group_bits, first += group_size) {
        NUMBER number = 0;
        for (int i = min(first + group_size, (uint)digit_count) - 1; i >= (int)first; i--) {
            if (DIGIT(i) >= radix)
                RECORD_FAULT;
            number = number * radix + DIGIT(i);
        }
        word |= bit < 0 ? number >> -bit : number << bit;
    }
    WORD(ID(1)) = word;
}
