package matrix

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/testing/guarded"
)

// Any core can run any schedule, so each one in the table is compared with the ordinary tiles, which TestKernels checks.
func TestSchedulesAgreeToTheBit(t *testing.T) {
	for format := range numFormats {
		eachKernel(t, format, func(t *testing.T, k *Kernel, r *rand.Rand) {
			for pipeline := range isa.NumPipelines {
				for i := 0; i < 300 && k.schedules[pipeline] != nil; i++ {
					checkSchedule(t, k, r, pipeline)
				}
			}
		})
	}
}

func checkSchedule(t *testing.T, k *Kernel, r *rand.Rand, pipeline isa.Pipeline) {
	rows, columns := k.MR+r.IntN(2*k.MR), k.NR-k.ColumnStep+1+r.IntN(2*k.NR)
	bias := k.C
	if k.C == F16 {
		columns += columns % 2
		bias = F32
	}
	c, elements := randomCall(r, k, rows, columns)
	if !k.Format.IsChannelwise() { // deep enough for several turns of any main loop
		deeper := r.IntN(24) * k.KR
		c.Depth, c.B.Depth, elements = c.Depth+deeper, c.B.Depth+len(c.Taps)*deeper, elements+deeper
	}

	width := k.Padded(columns)
	c.A, c.B.Data = randomOperand(r, k.A, elements), randomOperand(r, k.B, c.B.Depth*width)
	c.Bias = randomOperand(r, bias, width)
	c.C = kernel.Bytes{Data: randomOperand(r, k.C, rows*width), Pitch: width * k.C.Size()}
	if k.C != I32 && r.IntN(2) == 0 {
		c.Residual, c.Clamp = c.C, kernel.Clamp{Enabled: true, Low: -1, High: 6}
	}

	before := slices.Clone(c.C.Data)
	multiplyOn := func(pipeline isa.Pipeline) []byte {
		copy(c.C.Data, before)
		c.core = coreTracker{pipeline, math.MaxInt64}
		k.Multiply(c)
		return slices.Clone(c.C.Data)
	}
	if !slices.Equal(multiplyOn(pipeline), multiplyOn(isa.OutOfOrder)) {
		t.Fatalf("%d×%d×%d with %d taps differs on pipeline %d", rows, columns, c.Depth, len(c.Taps), pipeline)
	}
}

// randomOperand returns guarded elements. Those of other types than float32 are made of bytes that keep a half finite, and
// its sums too.
func randomOperand(r *rand.Rand, e Element, count int) []byte {
	if e == F32 {
		return kernel.As[byte](guarded.Normal(r, count))
	}
	data := guarded.Bits[byte](r, count*e.Size())
	for i := 1; i < len(data) && e.Size() == 2; i += 2 {
		data[i] &^= 0x40
	}
	return data
}

func TestOnlyTheLargestTileHasSchedules(t *testing.T) {
	var ran []string
	record := func(name string) func(*tileArgs) { return func(*tileArgs) { ran = append(ran, name) } }
	k := &Kernel{
		A: F32, B: F32, C: F32, MR: 2, NR: 2, RowStep: 1, ColumnStep: 1, KR: 1, unroll: 4,
		tiles:     [][]func(*tileArgs){{record("1×1"), record("1×2")}, {record("2×1"), record("2×2")}},
		schedules: [isa.NumPipelines]func(*tileArgs){isa.CortexA55: record("scheduled")},
	}
	memory := make([]byte, 64)
	c := &Call{
		A: memory, Starts: []int{0, 0, 0}, Taps: []int{0}, Depth: 1, Columns: 3,
		B: Panels{memory, 1}, Bias: memory, C: kernel.Bytes{Data: memory},
	}

	c.core = coreTracker{isa.CortexA55, 10}
	k.Multiply(c)
	if want := []string{"scheduled", "1×2", "2×1", "1×1"}; !slices.Equal(ran, want) {
		t.Errorf("ran %v, want %v", ran, want)
	}

	k.Multiply(c)
	if c.core.credit != workPerLook {
		t.Error("the core was not looked at when the credit ran out")
	}
}
