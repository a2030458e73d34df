package task

import (
	"context"
	"fmt"
	"unsafe"
	"weak"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// CacheLine is also the width of the widest vector, which takes twice as long to load when it straddles two lines.
const CacheLine = 64

// LineFloats is the float32 in a cache line.
const LineFloats = CacheLine / 4

// Aligned returns zeros that start on a cache line. It panics as pages.Make does.
func Aligned[T byte | float32](n int) []T {
	made, err := tryAligned[T](n)
	if err != nil {
		panic(err)
	}
	return made
}

func tryAligned[T byte | float32](n int) ([]T, error) {
	size := int(unsafe.Sizeof(T(0)))
	all, err := pages.Allocate[T](n + CacheLine/size)
	if err != nil {
		return nil, err
	}
	pages.AdviseHugePages(kernel.As[byte](all))
	skip := int(-uintptr(unsafe.Pointer(&all[0]))%CacheLine) / size
	return all[skip : skip+n : skip+n], nil
}

// ResetOutput gives an output of a backend.DynamicKernel a type and a shape, and returns its memory.
func ResetOutput(ctx context.Context, t *tensor.Tensor, typ tensor.Type, shape []int) ([]byte, error) {
	if size := ir.Shape(shape).Len() * ir.ElementSize(typ); size > max(pages.BriefBytes, cap(t.Bytes())) {
		own := append([]int(nil), shape...)
		fresh, err := pages.Await(ctx, func() *tensor.Tensor { return ir.Zeros(typ, own...) })
		if err != nil {
			return nil, err
		}
		*t = *fresh
	}
	t.Reset(typ, shape...)
	return ir.Allocated(t).Bytes(), nil
}

// Skewed returns a pitch of at least n float32 that is an odd number of cache lines, so that a column of such rows spreads
// over all the sets of a cache.
func Skewed(n int) int { return (CeilDiv(n, LineFloats) | 1) * LineFloats }

// Fill sets every element, by copies that double in length.
func Fill[T any](s []T, v T) {
	if len(s) > 0 {
		s[0] = v
	}
	for done := 1; done < len(s); done *= 2 {
		copy(s[done:], s[:done])
	}
}

// Memory is a constant of the model.
type Memory []byte

// Read implements backend.Memory.
func (m Memory) Read(into []byte) error {
	copy(into, m)
	return nil
}

// Release implements backend.Memory.
func (Memory) Release() error { return nil }

// ConstantBuffer wraps data such as packed weights, so that a task can take them or an operand alike.
func ConstantBuffer[T any](data []T) *backend.Buffer {
	return &backend.Buffer{Space: backend.InWeights, Memory: Memory(kernel.As[byte](data))}
}

// A PrepackKey names some constants and a way to pack them, without keeping the constants alive.
type PrepackKey struct {
	constants [3]weak.Pointer[tensor.Tensor]
	packing   any
}

// KeyOf returns the key of up to three constants. The packing must be comparable.
func KeyOf(packing any, constants ...*tensor.Tensor) PrepackKey {
	key := PrepackKey{packing: packing}
	for i, t := range constants {
		key.constants[i] = weak.Make(t)
	}
	return key
}

// Share returns what pack makes. It calls pack once for a key, however many nodes use it: the branches of a decoder often
// share all their weights.
func Share[T any](e *Engine, key PrepackKey, pack func() *T) *T {
	known, _ := e.prepacked[key].(weak.Pointer[T])
	packed := known.Value()
	if packed == nil {
		packed = pack()
		e.prepacked[key] = weak.Make(packed)
	}
	return packed
}

// Prepack is Share for a view of some weights.
func (e *Engine) Prepack(weights *tensor.Tensor, view ir.View, as tensor.Type, pack func() *backend.Buffer) *backend.Buffer {
	return Share(e, KeyOf(fmt.Sprint(view, as), weights), pack)
}
