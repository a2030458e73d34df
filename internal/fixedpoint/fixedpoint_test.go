package fixedpoint

import (
	"math"
	"testing"
)

// That the last bits are LiteRT's is tested in package tflite, on recorded answers.

func TestMultipliersRoundTwice(t *testing.T) {
	for _, c := range []struct {
		number  float64
		x, want int32
	}{
		{0.5, 3, 2}, {0.5, -3, -1}, // a tie of the mantissa goes up
		{0.25, 6, 2}, {0.25, -6, -2}, // one of the exponent goes away from zero
		{0.25, 5, 2}, // and so 1.25 can become 2
		{3, -7, -21}, {1 - 1e-12, 1000, 1000}, {1e-10, math.MaxInt32, 0}, {0, 9, 0},
	} {
		if got := MultiplierOf(c.number).Apply(c.x); got != c.want {
			t.Errorf("%v · %d is %d, want %d", c.number, c.x, got, c.want)
		}
	}
	for _, number := range []float64{-1, 1 << 31, 1<<31 - 0.01, math.Inf(1), math.NaN()} {
		if MultiplierOf(number).IsValid() {
			t.Errorf("%v has a valid multiplier", number)
		}
	}
}

func TestShiftRoundsOnce(t *testing.T) {
	for _, x := range []int32{1 << 30, -math.MaxInt16 << 15, 3 << 14, -3 << 14, 3<<14 - 1, 1 - 3<<14} {
		if got, want := Shift(15).Apply(x), int32(math.Round(float64(x)/(1<<15))); got != want {
			t.Errorf("%d / 2¹⁵ is %d, want %d", x, got, want)
		}
	}
}

func TestActivationsAreNearTheTrueOnes(t *testing.T) {
	check := func(name string, table *Table, bits int, f func(float64) float64) {
		for x := int32(math.MinInt16); x <= math.MaxInt16; x++ {
			if got, want := table.At(x), f(math.Ldexp(float64(x), bits-15))*(1<<15); math.Abs(float64(got)-want) > 13 {
				t.Fatalf("%s of %d with %d bits before the point is %d, want %.1f", name, x, bits, got, want)
			}
		}
	}
	check("the sigmoid", Sigmoid(), GateBits, func(x float64) float64 { return 1 / (1 + math.Exp(-x)) })
	for bits := range MostIntegerBits + 1 {
		check("tanh", Tanh(bits), bits, math.Tanh)
	}
}

func TestInverseRoot(t *testing.T) {
	for x := int64(1); x <= math.MaxInt32; x += 1 + x/50 {
		m := inverseRoot(int32(x))
		if got := math.Ldexp(float64(m.Mantissa), m.Exponent-31); !m.IsValid() || math.Abs(got*math.Sqrt(float64(x))-1) > 1e-5 {
			t.Fatalf("1/√%d is %v", x, got)
		}
	}
}
