package main

import (
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// A target is an instruction set, with all that the kernels need to know about it.
type target struct {
	name, arch string
	needs      string // its isa.Features, as Go source
	base       string // for an extension, the target that has the families which it lacks
	families   []string
	machine    func(*asm.Listing) asm.Machine

	pointerSize int       // in bytes, which is also that of Go's int
	frameSize   int       // the bytes of stack that the machine uses
	registers   int       // general registers that a kernel may use
	vectors     int       // vector registers that it may use
	tailMask    []asm.Vec // those that it may use besides, if it has no tail
	lanes       int       // float32 in a vector
	hasPairs    bool      // each lane holds two halves instead
	// byLane is set where a multiply-add takes its factor from one lane of a vector, and only ever adds to its result.
	byLane bool
	// basicFloat is set where a multiply-add is not fused, and vectors cannot be divided or rounded.
	basicFloat bool
	// pipelines are the kinds of core for which the largest tile of a product has schedules of its own.
	pipelines []pipeline

	// The largest tile of a product leaves just enough registers for one row of B and the elements of A. It has three times
	// the accumulators that hide the latency of a multiply-add.
	gemmTile   tileShape
	gemvPanels int // how many panels a single row is multiplied by at once
	int8       int8Shape
	dotTile    tileShape // of a block-wise dot product, which has an int32 and a float32 accumulator for each result

	// The tile of a window is pixels by vectors of channels. One that slides also holds a run of weights in registers.
	windowTile    tileShape
	slidePixels   int
	depthwiseSums int // the most accumulators of a depthwise kernel; two rows of a 5×5 filter take 10
}

// columns returns the elements in so many vectors.
func (t target) columns(vectors int) int {
	if t.hasPairs {
		return 2 * vectors * t.lanes
	}
	return vectors * t.lanes
}

// A tileShape is the accumulators of a kernel.
type tileShape struct{ rows, vectors int }

// An int8Shape says how a target multiplies bytes. Package matrix explains the fields of its descriptors.
type int8Shape struct {
	kr              int
	widensA         bool // to 16 bits
	aOffset         int
	hasSmallWeights bool // as asm.IntegerSetup has it
	columnVectors   int  // by which a tile grows

	perChannelTile tileShape  // of depthwise convolution and max pooling, if not the gemmTile
	groupsTaps     bool       // depthwise convolution uses the dot product
	pipelines      []pipeline // in place of the target's
}

// dotProdShape's depthwise tile leaves sixteen registers for the weights of four taps, and for transposing their inputs.
var dotProdShape = int8Shape{
	kr: 4, aOffset: 128, columnVectors: 2, perChannelTile: tileShape{4, 4}, groupsTaps: true,
	pipelines: neonTarget.pipelines,
}

// aStep returns the bytes of a row of A in one depth step.
func (s int8Shape) aStep() int {
	if s.widensA {
		return 2 * s.kr
	}
	return s.kr
}

// allFamilies is for a target that leaves none to Go.
var allFamilies = []string{
	"pointwise",
	"elementwise", "rows", "convert", "window", "depthwise", "winograd", "sparse", "halfconvert", "attention", "halfattention",
	"float32", "uniform", "int8", "int8depthwise", "int8maxpool", "requantise", "block", "blockdot", "pixel", "trees",
	"rescale", "fourier", "movement", "fold", "overlap", "quantised",
}

var (
	avx512Target = target{
		name: "avx512", arch: "amd64", needs: "isa.AVX512", families: allFamilies, machine: asm.NewAVX512,
		pointerSize: 8, registers: 12, vectors: 32, lanes: 16,
		gemmTile: tileShape{6, 4}, gemvPanels: 4, int8: int8Shape{kr: 2, widensA: true, columnVectors: 1}, dotTile: tileShape{4, 2},
		windowTile: tileShape{6, 2}, slidePixels: 4, depthwiseSums: 10,
	}
	avx2Target = target{
		name: "avx2", arch: "amd64", needs: "isa.AVX2", families: allFamilies, machine: asm.NewAVX2,
		pointerSize: 8, registers: 12, vectors: 15, tailMask: []asm.Vec{15}, lanes: 8,
		gemmTile: tileShape{6, 2}, gemvPanels: 4, int8: int8Shape{kr: 2, widensA: true, columnVectors: 1}, dotTile: tileShape{4, 1},
		windowTile: tileShape{6, 2}, slidePixels: 4, depthwiseSums: 10,
	}
	neonTarget = target{
		name: "neon", arch: "arm64", needs: "isa.NEON", families: allFamilies, machine: asm.NewNEON,
		pointerSize: 8, registers: 12, vectors: 32, lanes: 4, byLane: true,
		pipelines: []pipeline{inOrder, cortexA55, cortexA53},
		gemmTile:  tileShape{6, 4}, gemvPanels: 4, int8: int8Shape{kr: 1, columnVectors: 2}, dotTile: tileShape{4, 2},
		windowTile: tileShape{6, 2}, slidePixels: 4, depthwiseSums: 10,
	}
)

// halfTarget has two halves in each of NEON's lanes. Its GEMM also uses R19 to R22.
var halfTarget = target{
	name: "fp16", arch: "arm64", needs: "isa.NEON | isa.FP16", machine: asm.NewNEONHalves,
	families:    []string{"float16", "halfwindow", "depthwise"},
	pointerSize: 8, registers: 22, vectors: 32, lanes: 4, hasPairs: true, byLane: true,
	pipelines: neonTarget.pipelines,
	gemmTile:  tileShape{6, 4}, windowTile: tileShape{6, 2}, slidePixels: 4, depthwiseSums: 10,
}

// neon32Target's product has 4 × 8 accumulators. With twelve, too few registers would be left to load ahead of their use.
var neon32Target = target{
	name: "neon", arch: "arm", needs: "isa.NEON", machine: asm.NewNEON32,
	families: []string{
		"elementwise", "pointwise", "rows", "convert", "window", "depthwise", "winograd", "sparse", "float32", "uniform", "block",
		"int8", "int8depthwise", "int8maxpool", "requantise", "blockdot", "pixel", "attention", "rescale", "fourier",
		"movement", "fold", "overlap", "quantised",
	},
	pointerSize: 4, frameSize: asm.NEON32FrameSize, registers: 12, vectors: 16, lanes: 4, byLane: true, basicFloat: true,
	gemmTile: tileShape{4, 2}, gemvPanels: 4, dotTile: tileShape{4, 1},
	int8:       int8Shape{kr: 1, columnVectors: 2, perChannelTile: tileShape{2, 4}},
	windowTile: tileShape{4, 2}, slidePixels: 4, depthwiseSums: 6,
}

// targets lists those of each architecture from the fastest, which is the order in which kernels are chosen.
var targets = []target{
	avx512Target.extended("amx", "isa.AVX512VNNI | isa.BF16 | isa.AMX", int8Shape{}, "amx"),
	avx512Target.extended("avx512bf16", "isa.BF16", int8Shape{}, "bfloat16"),
	avx512Target.extended("avx512vnni", "isa.AVX512VNNI", int8Shape{kr: 4, columnVectors: 1}, "int8", "int8depthwise").
		withBlockDot(tileShape{6, 2}),
	avx512Target,
	avx2Target.extended("avxvnni", "isa.AVXVNNI", int8Shape{kr: 4, columnVectors: 1}, "int8", "int8depthwise").
		withBlockDot(tileShape{6, 1}),
	avx2Target,
	neonTarget.extended("bf16", "isa.BF16", int8Shape{kr: 8}, "bfloat16").withoutSchedules(),
	neonTarget.extended("i8mm", "isa.I8MM", int8Shape{kr: 8, columnVectors: 2, pipelines: []pipeline{inOrder}}, "int8").
		withBlockDot(tileShape{4, 2}),
	neonTarget.extended("dotprod", "isa.DotProd", dotProdShape, "int8", "int8depthwise").withBlockDot(tileShape{4, 2}),
	neonTarget,
	halfTarget,
	neon32Target,
}

// extended returns an extension of t, which has only the families that it does better.
func (t target) extended(name, feature string, int8 int8Shape, families ...string) target {
	t.base, t.name = t.name, name
	t.needs += " | " + feature
	t.int8, t.families = int8, families
	return t
}

// withoutSchedules is for an extension whose kernels are the same on every kind of core.
func (t target) withoutSchedules() target {
	t.pipelines = nil
	return t
}

// withBlockDot gives an extension its own block-wise dot products.
func (t target) withBlockDot(tile tileShape) target {
	t.dotTile, t.families = tile, append(slices.Clip(t.families), "blockdot")
	return t
}

// provider returns the name of the target whose kernels of a family t uses, or "" if those are the Go fallbacks.
func (t target) provider(family string) string {
	if slices.Contains(t.families, family) {
		return t.name
	}
	for _, base := range targets {
		if base.name == t.base {
			return base.provider(family)
		}
	}
	return ""
}
