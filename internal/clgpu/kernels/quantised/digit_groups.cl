// The streams of bits of ops.Packing, along the middle axis of [outer, length, inner]. A group of digits is a NUMBER, and is
// stored in words of type W. The bits of a line may be too many for an int, so they are counted in rounds of WORD_BITS groups,
// each of which fills group_bits words.

#define WORD_BITS (8 * (int)sizeof(W))

#define PACKING_PARAMETERS int4 items, int digit_count, int word_count, int radix, int group_size, int group_bits

#define DIGIT(i) digits[digits_at + (ID(2) * digit_count + (i)) * items.x + ID(0)]
#define WORD(i) words[words_at + (ID(2) * word_count + (i)) * items.x + ID(0)]
