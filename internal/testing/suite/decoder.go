package suite

import (
	"fmt"
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// decoderOperators adds grouped attention, writes to a KV cache, and the rotary embedding.
func decoderOperators(all map[string]func(*TestGraph)) {
	for name, c := range groupedAttentions {
		all["attention/grouped "+name] = c.build
	}
	cacheWrites(all)
	rotations(all)
}

// A groupedAttention is a test of ops.Attention with a batch of 2.
type groupedAttention struct {
	heads, shared, queries, keys, size int

	offsets, lengths []int64
	isCausal         bool
	window           int
	mask             []int // the shape of noise to add to the scores
	causalMask       bool  // an additive one, as exporters write it
	softcap, sinks   bool
	halves           bool // the keys and the values are float16
}

var groupedAttentions = map[string]groupedAttention{
	"token":         {heads: 14, shared: 2, queries: 1, keys: 613, size: 64, lengths: []int64{601, 3}},
	"token, halves": {heads: 9, shared: 3, queries: 1, keys: 277, size: 64, lengths: []int64{263}, halves: true},
	"token, alone":  {heads: 3, shared: 3, queries: 1, keys: 131, size: 23, mask: []int{2, 1, 1, 131}},
	"token, window": {heads: 19, shared: 1, queries: 1, keys: 521, size: 40, window: 67, lengths: []int64{517, 0}, sinks: true},
	"few tokens": {
		heads: 4, shared: 2, queries: 3, keys: 301, size: 128, isCausal: true, offsets: []int64{290, -1}, softcap: true,
	},
	"prompt": {heads: 6, shared: 2, queries: 149, keys: 149, size: 32, isCausal: true},
	"prompt, past": {
		heads: 4, shared: 1, queries: 53, keys: 211, size: 19, isCausal: true, offsets: []int64{101, 0}, lengths: []int64{154, 41},
	},
	"prompt, window": {
		heads: 2, shared: 2, queries: 139, keys: 151, size: 64, isCausal: true, window: 37, offsets: []int64{12}, halves: true,
	},
	"prompt, biased": {heads: 4, shared: 2, queries: 29, keys: 43, size: 80, mask: []int{1, 4, 29, 43}, softcap: true, sinks: true},
	"prompt, masked": {heads: 6, shared: 3, queries: 113, keys: 167, size: 16, causalMask: true},
	"no keys":        {heads: 2, shared: 1, queries: 3, keys: 0, size: 8},
}

func (c groupedAttention) build(s *TestGraph) {
	const batch = 2
	cacheType := tensor.Float32
	if c.halves {
		cacheType = tensor.Float16
	}
	cache := func() *ir.Value { return s.InputOf(s.RandomTensor(cacheType, batch, c.shared, c.keys, c.size)) }

	in := make([]*ir.Value, ops.AttentionScoreInputs)
	in[ops.AttentionQueries] = s.Add(ops.Transpose{Perm: []int{0, 2, 1, 3}}, s.In(batch, c.queries, c.heads, c.size))
	in[ops.AttentionKeys] = s.Add(ops.Transpose{Perm: []int{0, 1, 3, 2}}, cache())
	in[ops.AttentionValues] = cache()
	in[ops.AttentionOffsets] = s.optionalInts(c.offsets)
	in[ops.AttentionLengths] = s.optionalInts(c.lengths)
	if c.sinks {
		in[ops.AttentionSinks] = s.Weights(c.heads)
	}

	// The chain's inputs are the product, the scale, the cap and the mask. Its links are numbered from 4.
	op := ops.Attention{Grouped: true, Causal: c.isCausal, Window: c.window}
	link := func(f ir.Func, args ...int) int {
		op.Scores.Links = append(op.Scores.Links, ir.Link{Map: ir.Map{Func: f}, Args: args})
		return 3 + len(op.Scores.Links)
	}
	scores := link(ir.Mul, 0, 1)
	if c.softcap {
		scores = link(ir.Mul, link(ir.Tanh, scores), 2)
	}
	mask := c.additiveMask(s)
	if mask.Const == nil {
		link(ir.Add, scores, 3)
	}
	y := s.Add(op, append(in, number(1/math.Sqrt(float64(c.size))), number(3), mask)...)
	s.Out(s.Add(ops.Transpose{Perm: []int{0, 2, 1, 3}}, y))
}

// additiveMask returns the mask, or a constant if there is none. The second entry of a causal one is padded on the left, so
// that its first queries see no key, and then weigh all alike.
func (c groupedAttention) additiveMask(s *TestGraph) *ir.Value {
	switch {
	case c.mask != nil:
		return s.In(c.mask...)
	case !c.causalMask:
		return number(0)
	}

	past := c.keys - c.queries
	mask := make([]float32, 2*c.queries*c.keys)
	for i := range mask {
		entry, query, key := i/c.keys/c.queries, i/c.keys%c.queries, i%c.keys
		if key > past+query || key < entry*(past+5) {
			mask[i] = -math.MaxFloat32
		}
	}
	return s.InputOf(tensor.Of(mask, 2, 1, c.queries, c.keys))
}

func (s *TestGraph) optionalInts(list []int64) *ir.Value {
	if list == nil {
		return nil
	}
	return s.InputOf(tensor.Of(list, len(list)))
}

func cacheWrites(all map[string]func(*TestGraph)) {
	for name, c := range map[string]struct {
		past, added, length int
		starts, ends        []int64
	}{
		"append": {37, 5, 42, []int64{37}, []int64{42}},
		"first":  {0, 11, 11, []int64{0}, []int64{11}},
		"ragged": {29, 7, 31, []int64{24, 3}, []int64{31, 5}},
	} {
		for _, typ := range []tensor.Type{tensor.Float32, tensor.Float16} {
			all[fmt.Sprint("cache/", name, " ", typ)] = func(s *TestGraph) {
				past := s.InputOf(s.RandomTensor(typ, 2, 3, c.past, 19))
				rows := s.Add(ops.Transpose{Perm: []int{0, 2, 1, 3}}, s.In(2, c.added, 3, 19))
				s.Out(s.Add(ops.CacheWrite{}, past, rows, s.optionalInts(c.starts), s.optionalInts(c.ends), ir.Ints(c.length)))
			}
		}
	}
}

func rotations(all map[string]func(*TestGraph)) {
	for name, c := range map[string]struct {
		op                            ops.Rotary
		entries, length, size, angles int
	}{
		"token":       {ops.Rotary{}, 2, 1, 64, 32},
		"part":        {ops.Rotary{}, 1, 13, 43, 11},
		"interleaved": {ops.Rotary{Interleaved: true}, 2, 37, 26, 9},
	} {
		all["rotary/"+name] = func(s *TestGraph) {
			const rows = 53
			positions := make([]int64, c.entries*c.length)
			for i := range positions {
				positions[i] = s.Random.Int64N(rows)
			}
			x := s.Add(ops.Transpose{Perm: []int{0, 2, 1, 3}}, s.In(2, c.length, 5, c.size))
			s.Out(s.Add(c.op, x, s.Weights(rows, c.angles), s.Weights(rows, c.angles),
				s.InputOf(tensor.Of(positions, c.entries, c.length))))
		}
	}
}
