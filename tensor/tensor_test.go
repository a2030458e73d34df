package tensor_test

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/anylane/anylane/tensor"
)

func Example() {
	t := tensor.Of([]float32{1, 2, 3, 4, 5, 6}, 2, 3)
	values, err := tensor.Data[float32](t)
	fmt.Println(t, values, err)
	// Output: float32[2 3] [1 2 3 4 5 6] <nil>
}

func ExampleTensor_Err() {
	fmt.Println(tensor.Of([]int64{1, 2, 3}, 2, 2).Err())
	// Output: shape [2 2] needs 4 elements, got 3
}

func TestMistakesSurfaceWhereTheTensorIsUsed(t *testing.T) {
	for want, made := range map[string]*tensor.Tensor{
		"needs 6 elements, got 5": tensor.Of(make([]float32, 5), 2, 3),
		"needs 1 elements, got 0": tensor.Of[float32](nil),
		"negative dimension":      tensor.New(tensor.Float32, 2, -1),
		"too large":               tensor.New(tensor.Float32, 0, math.MaxInt, 2),
		"not an element type":     tensor.New(99, 2),
		"needs 8 bytes, got 7":    tensor.OfBytes(tensor.Float32, make([]byte, 7), 2),
		"must be 0 or 1":          tensor.OfBytes(tensor.Bool, []byte{2}, 1),
		"holds int8, not float32": tensor.New(tensor.Int8, 4),
		"is nil":                  nil,
		"has no type":             {},
	} {
		for _, used := range []*tensor.Tensor{made, made.Clone()} {
			if _, err := tensor.Data[float32](used); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%v: got error %v, want %q", used, err, want)
			}
		}
	}
}

func TestOfBytesAlignsItsData(t *testing.T) {
	raw := tensor.Of([]int32{7, -9}, 2).Bytes()
	for shift := range 4 {
		shifted := append(make([]byte, shift, 16), raw...)[shift:]
		got, err := tensor.Data[int32](tensor.OfBytes(tensor.Int32, shifted, 2))
		if err != nil || !slices.Equal(got, []int32{7, -9}) {
			t.Errorf("shift %d: got %v, %v", shift, got, err)
		}
	}
}

func TestResetReusesMemory(t *testing.T) {
	x := tensor.New(tensor.Float32, 4, 4)
	if n := testing.AllocsPerRun(10, func() { x.Reset(tensor.Int8, 3); x.Reset(tensor.Int64, 2, 4) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
	x.Reset(tensor.Float64, 100)
	if x.Len() != 100 || x.Err() != nil {
		t.Errorf("after growing: %v, %v", x, x.Err())
	}
}

func TestResetStaysInsideTheCallersSlice(t *testing.T) {
	memory := []float32{1, 2, 3, 4}
	x := tensor.Of(memory[:2], 2)
	x.Reset(tensor.Float32, 4)
	clear(x.Bytes())
	if memory[2] != 3 {
		t.Error("a tensor grew into memory that it was not given")
	}
}

func TestNewKeepsItsFailureInTheTensor(t *testing.T) {
	type failure struct {
		typ   tensor.Type
		shape []int
		says  string
	}
	failures := []failure{
		{tensor.Float32, []int{2, -1}, "negative"},
		{tensor.Float32, []int{math.MaxInt, math.MaxInt}, "too large"},
		{0, []int{1}, "not an element type"},
		{200, nil, "not an element type"},
	}
	if strconv.IntSize == 64 {
		failures = append(failures, failure{tensor.Float32, []int{1 << 22, 1 << 21}, "out of memory"})
	}

	for _, f := range failures {
		reused := tensor.New(tensor.Uint8, 3)
		reused.Reset(f.typ, f.shape...)
		for _, x := range []*tensor.Tensor{tensor.New(f.typ, f.shape...), reused, reused.Clone()} {
			_, err := tensor.Data[float32](x)
			if err == nil || !strings.Contains(err.Error(), f.says) || x.Len() != 0 {
				t.Errorf("%v%v has %d elements and the error %v", f.typ, f.shape, x.Len(), err)
			}
		}

		reused.Reset(tensor.Float32, 5)
		if reused.Err() != nil || reused.Len() != 5 {
			t.Errorf("after %v%v, Reset gives %d elements and %v", f.typ, f.shape, reused.Len(), reused.Err())
		}
	}
}

func ExampleToBF16() {
	t := tensor.Of([]tensor.BF16{tensor.ToBF16(1), tensor.ToBF16(math.Pi)}, 2)
	values, _ := tensor.Data[tensor.BF16](t)
	fmt.Println(t, values[0].Float32(), values[1].Float32())
	// Output: bfloat16[2] 1 3.140625
}

// Every float32 lies between two neighbours in bfloat16, and only those at the ends and around the middle can go wrong.
func TestToBF16RoundsToNearestEven(t *testing.T) {
	for upper := range uint32(1 << 16) {
		wants := map[uint32]uint32{0: upper, 1: upper, 0x7FFF: upper, 0x8000: upper + upper%2, 0x8001: upper + 1, 0xFFFF: upper + 1}
		for lower, want := range wants {
			x := math.Float32frombits(upper<<16 | lower)
			got := tensor.ToBF16(x)
			isNaN := math.IsNaN(float64(x))
			if isNaN != math.IsNaN(float64(got.Float32())) || !isNaN && uint32(got) != want {
				t.Fatalf("%#04x%04x became %#04x", upper, lower, uint16(got))
			}
		}
	}
}
