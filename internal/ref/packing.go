package ref

import (
	"fmt"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
)

// convertLines fills each line of the output along an axis from the same line of the input, whose length may differ.
func convertLines(c *call, axis int, convert func(to, from []int64) error) error {
	x, y := load[int64](c.in[0]), pages.Make[int64](c.out[0].Len())
	outer, inLength, inner := splitAtAxis(c.infos[0].Shape, axis)
	_, outLength, _ := splitAtAxis(c.out[0].Shape(), axis)
	from, to := pages.Make[int64](inLength), pages.Make[int64](outLength)

	for i := range outer * inner {
		for j := range from {
			from[j] = x[(i/inner*inLength+j)*inner+i%inner]
		}
		clear(to)
		if err := convert(to, from); err != nil {
			return err
		}
		for j, v := range to {
			y[(i/inner*outLength+j)*inner+i%inner] = v
		}
	}
	store(c.out[0], y)
	return nil
}

func pack(op ops.Pack, c *call) error {
	groupBits, wordBits, radix := int64(op.GroupBits()), int64(op.To.Bits()), int64(op.Radix)
	return convertLines(c, op.Axis, func(words, digits []int64) error {
		position := int64(0)
		for first := 0; first < len(digits); first += op.Group {
			number, weight := int64(0), int64(1)
			for _, digit := range digits[first:min(first+op.Group, len(digits))] {
				if digit >= radix {
					return fmt.Errorf("cannot pack %d as a digit in base %d", digit, radix)
				}
				number += digit * weight
				weight *= radix
			}

			for bit := range groupBits {
				words[position/wordBits] |= (number >> bit & 1) << (position % wordBits)
				position++
			}
		}
		return nil
	})
}

func unpack(op ops.Unpack, c *call) error {
	groupBits, wordBits, radix := int64(op.GroupBits()), int64(c.in[0].Type().Bits()), int64(op.Radix)
	return convertLines(c, op.Axis, func(digits, words []int64) error {
		position := int64(0)
		for first := 0; first < len(digits); first += op.Group {
			number := int64(0)
			for bit := range groupBits {
				number |= (words[position/wordBits] >> (position % wordBits) & 1) << bit
				position++
			}

			rest := number
			for i := first; i < first+op.Group; i++ {
				if i < len(digits) {
					digits[i] = rest % radix
				}
				rest /= radix
			}
			if rest != 0 {
				return fmt.Errorf("the packed number %d has more than %d digits in base %d", number, op.Group, radix)
			}
		}
		return nil
	})
}

func dequantiseGGUF(op ops.DequantiseGGUF, c *call) {
	format, blocks, y := ops.GGUFFormats[op.Format], c.in[0].Bytes(), ir.Elements[float32](c.out[0])
	for i := range y {
		y[i] = format.Decode(blocks[i/format.Elements*format.Bytes:], i%format.Elements)
	}
}
