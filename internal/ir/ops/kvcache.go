package ops

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// The inputs of CacheWrite.
const (
	CachePast   = iota // [batch, heads, P, size]
	CacheRows          // [batch, heads, S, size], of the same type, or float32 beside a float16 past
	CacheStarts        // int64 [batch] or [1]: the rows of the past that are kept
	CacheEnds          // the same: the valid rows of the result
	CacheLength        // a shape input of one element: all the rows of the result
)

// CacheAxis is the axis of a KV cache that counts its tokens.
const CacheAxis = 2

// CacheWrite adds new rows to a key-value (KV) cache. For each entry of the batch, the result has the rows of the past up to
// its start, then the first of the new rows up to its end, and then zeros. It has the type of the past. Bounds that
// ValidCacheBounds refuses fail the run with ErrCacheBounds.
//
// It is the one op that may work in place. A back end that is given the same buffer for the past and the result writes only
// the rows from start to end. The past and the result may each be stored as float16, whatever their type.
type CacheWrite struct{}

// ErrCacheBounds is the error of a CacheWrite whose bounds are not valid. Only GroupQueryAttention takes them from the model.
var ErrCacheBounds = errors.New("seqlens_k does not fit the KV cache, the new tokens and total_sequence_length")

// ValidCacheBounds reports whether the bounds of one entry fit the rows of the past, the new rows and those of the result.
func ValidCacheBounds(start, end int64, past, added, length int) bool {
	return 0 <= start && start <= int64(past) && max(start, 1) <= end && end <= min(start+int64(added), int64(length))
}

// ReadsCache reports whether an input of an op is a KV cache. Every back end takes one as it is stored, also in halves.
func ReadsCache(op ir.Op, input int) bool {
	switch op := op.(type) {
	case CacheWrite:
		return input == CachePast
	case Attention:
		return op.Grouped && (input == AttentionKeys || input == AttentionValues)
	}
	return false
}

// DataMovement implements ir.DataMovement.
func (CacheWrite) DataMovement() {}

// ShapeInputs implements ir.HasShapeInputs.
func (CacheWrite) ShapeInputs() []int { return []int{CacheLength} }

// Infer implements ir.Op.
func (CacheWrite) Infer(in []ir.Info) ([]ir.Info, error) {
	rowTypes := ir.SameType
	if ir.InputAt(in, CachePast).Type == tensor.Float16 && ir.InputAt(in, CacheRows).Type == tensor.Float32 {
		rowTypes = ir.FloatTypes
	}
	in, err := ir.CheckInputs(in, ir.Required("the KV cache", ir.FloatTypes), ir.Required("the array of new rows", rowTypes),
		ir.Required("the starts", ir.IndexTypes), ir.Required("the ends", ir.IndexTypes), ir.Required("the length", ir.IndexTypes))
	if err != nil {
		return nil, err
	}

	past, pastErr := ir.ExpectRank("the KV cache", in[CachePast], 4)
	rows, rowsErr := ir.ExpectRank("the array of new rows", in[CacheRows], 4)
	length, lengthErr := singleDimension("the length", in[CacheLength])
	if err := cmp.Or(pastErr, rowsErr, lengthErr); err != nil {
		return nil, err
	}

	shape := make(ir.Shape, 4)
	for axis := range shape {
		merged, ok := ir.MergeDims(past[axis], rows[axis])
		if !ok && axis != CacheAxis {
			return nil, fmt.Errorf("the KV cache has shape %v, which cannot take rows of %v", past, rows)
		}
		shape[axis] = merged
	}
	shape[CacheAxis] = length
	err = cmp.Or(expectForEachEntry("the starts", in[CacheStarts], shape[0]), expectForEachEntry("the ends", in[CacheEnds], shape[0]))
	return []ir.Info{{Type: in[CachePast].Type, Shape: shape}}, err
}
