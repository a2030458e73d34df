package fixedpoint

import (
	"math"
	"sync"
)

// Every step below is rounded to 16 bits, so that a result may be a dozen units from the true one. Those errors are part of the
// definition: a cell state sums them over many steps.

// One is the greatest Q0.15, which stands in for 1.
const One = math.MaxInt16

// MostIntegerBits bounds the m of a Qm.n that Tanh takes.
const MostIntegerBits = 6

// GateBits is the m of the Qm.n that Sigmoid takes.
const GateBits = 3

// A Table has the Q0.15 value of a function for each int16, at the index with the same bits.
type Table [1 << 16]int16

// At returns the value for an x that fits an int16.
func (t *Table) At(x int32) int32 { return int32(t[uint16(x)]) }

// Sigmoid returns the logistic function of Q3.12.
func Sigmoid() *Table { return sigmoidTable() }

// Tanh returns the hyperbolic tangent of numbers with so many bits before the point.
func Tanh(integerBits int) *Table { return tanhTables[integerBits]() }

var sigmoidTable = sync.OnceValue(func() *Table {
	return tabulate(1<<14, One, func(x int32) int32 {
		return Saturate(twoOverOnePlus(decay(x, GateBits)) << 1)
	})
})

var tanhTables = func() (tables [MostIntegerBits + 1]func() *Table) {
	for bits := range tables {
		// With e = exp(−2x), tanh x = 2 / (1 + e) − 1. Moving the point doubles x.
		tanh := func(x int32) int32 { return Saturate((twoOverOnePlus(decay(x, bits+1)) - oneQ13) << 2) }
		tables[bits] = sync.OnceValue(func() *Table { return tabulate(0, 0, tanh) })
	}
	return tables
}()

// tabulate takes a function of positive numbers, whose values at x and −x have a constant sum.
func tabulate(atZero, sum int32, f func(x int32) int32) *Table {
	t := &Table{int16(atZero)}
	for x := int32(1); x <= -math.MinInt16; x++ {
		y := f(x)
		t[uint16(x)] = int16(y)
		t[uint16(-x)] = int16(sum - y) // the last x has only this side
	}
	return t
}

func multiplyQ15(a, b int32) int32 { return (a*b + 1<<14) >> 15 }

func toQ15(number float64) int32 { return int32(math.Round(number * (1 << 15))) }

var (
	decayOfAnEighth = toQ15(math.Exp(-0.125))
	// decayOfPowers has exp(−1/4), exp(−1/2) and so on. From exp(−16) on they are 0.
	decayOfPowers = func() (powers [MostIntegerBits + 3]int32) {
		for i := range powers {
			powers[i] = toQ15(math.Exp(-math.Ldexp(1, i-2)))
		}
		return powers
	}()
)

// decay returns exp(−x) in Q0.15, for a positive x. It takes whole quarters off x, a factor for each bit of their number, and has
// a Taylor series of degree 4 around 1/8 for the rest.
func decay(x int32, integerBits int) int32 {
	const eighth, third = 1 << 12, (1<<15 + 1) / 3
	quarterBits := 13 - integerBits
	quarters := (x - 1) >> quarterBits
	d := eighth - (x-quarters<<quarterBits)<<integerBits

	square := multiplyQ15(d, d)
	cube, fourth := multiplyQ15(square, d), multiplyQ15(square, square)
	series := d + shiftRight(square+multiplyQ15(cube+shiftRight(fourth, 2), third), 1)
	y := Saturate(decayOfAnEighth + multiplyQ15(decayOfAnEighth, series))

	for bit := 0; quarters>>bit != 0; bit++ {
		if quarters>>bit&1 != 0 {
			y = multiplyQ15(y, decayOfPowers[bit])
		}
	}
	return y
}

const oneQ13 = 1 << 13

// twoOverOnePlus returns 2 / (1 + x) in Q2.13, for a Q0.15 that is not negative. It takes three steps of Newton's method, from
// the best straight line: 48/17 − 32/17 · d.
func twoOverOnePlus(x int32) int32 {
	const intercept, slope = 48 * oneQ13 / 17, -32 * oneQ13 / 17
	d := (x + One + 1) / 2
	y := intercept + multiplyQ15(d, slope)
	for range 3 {
		y += multiplyQ15(y, oneQ13-multiplyQ15(d, y)) << 2
	}
	return y
}
