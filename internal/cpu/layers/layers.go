// Package layers has the CPU's optimised operators on float32. Images are channels-last.
//
//	matmul.go            matrix products
//	conv.go              convolutions, and the choice of their method
//	winograd.go          Winograd's convolution
//	winograd_staged.go   the same in three steps, for many threads
//	winograd_redo.go     its tiles that hold a NaN or an infinity
//	winograd_line.go     the same method along one axis
//	window.go            depthwise convolution, and the windows of pooling
//	pool.go              pooling
//	half.go              products, convolutions and pools in half precision
//	winograd_half.go     Winograd's convolution with such products
//	bfloat16.go          products and convolutions whose operands are rounded to bfloat16
//	attention.go         fused attention: its operands, and the choice of a kernel
//	attention_scores.go  its scale, mask and online softmax
//	attention_prompt.go  its kernel for many queries
//	attention_decode.go  its kernel for few, which reads a KV cache in place
//	kvcache.go           the write to a KV cache
//	rotary.go            the rotary embedding
//	rows.go              softmax, layer norm, and whatever else takes a row at a time
//	groupnorm.go         group and instance norm
//	reduce.go            sums, means, maxima and minima
//	random.go            random numbers
//	triangles.go         banks of triangular filters
package layers

import (
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
)

// A local is what each worker needs to call the kernels.
type local struct {
	window    vector.Window
	depthwise vector.Depthwise
	transform vector.Transform
	line      vector.LineTransform
	taps      [gemm.MostDepthwiseTaps]vector.Tap
	cache     vector.CacheProduct
	softmax   vector.SoftmaxPiece
	prompt    promptMemo
}

var locals = task.NewLocal[local]()

func (l *local) Forget() {
	l.window, l.transform, l.line = vector.Window{}, vector.Transform{}, vector.LineTransform{}
	l.cache, l.softmax = vector.CacheProduct{}, vector.SoftmaxPiece{}
	l.depthwise.In.Data, l.depthwise.Out.Data = nil, nil
}

// channelUnit is the fewest channels that a thread is given: two vectors, and whole cache lines.
func channelUnit(e *task.Engine) int { return max(2*e.Vector.Lanes, task.LineFloats) }
