package ops

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// The inputs of Rotary.
const (
	RotaryHeads     = iota // [batch, heads, length, size]
	RotaryCosines          // [positions, A], where 2A is at most the size
	RotarySines            // the same
	RotaryPositions        // int64 [batch or 1, length]: a row of the tables for each token
)

// Rotary is the rotary position embedding (Su et al., "RoFormer", 2021). It turns pair i of each head, (x, y), into
// (x·cos − y·sin, x·sin + y·cos) with angle i of its token's position, and leaves any elements after the first 2A as they
// are. A position outside the tables fails the run with ErrRotaryPosition.
type Rotary struct {
	Interleaved bool // pair i is elements 2i and 2i+1, and not i and A+i
}

// ErrRotaryPosition is the error for a position that is negative or too large.
var ErrRotaryPosition = errors.New("a position is outside the tables of cosines and sines")

// Infer implements ir.Op.
func (Rotary) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.FloatTypes), ir.Required("the table of cosines", ir.SameType),
		ir.Required("the table of sines", ir.SameType), ir.Required("the positions", ir.OnlyType(tensor.Int64)))
	if err != nil {
		return nil, err
	}

	x, headsErr := ir.ExpectRank("the input", in[RotaryHeads], 4)
	table, tableErr := ir.ExpectRank("the table of cosines", in[RotaryCosines], 2)
	positions, positionsErr := ir.ExpectRank("the array of positions", in[RotaryPositions], 2)
	if err := cmp.Or(headsErr, tableErr, positionsErr); err != nil {
		return nil, err
	}
	if x[3] != ir.Unknown && table[1] > x[3]/2 {
		return nil, fmt.Errorf("cannot turn a head of %d by %d angles", x[3], table[1])
	}

	batch := x[0]
	if positions[0] == 1 {
		batch = 1
	}
	err = cmp.Or(ir.ExpectShape("the table of sines", in[RotarySines], table...),
		ir.ExpectShape("the array of positions", in[RotaryPositions], batch, x[2]))
	return []ir.Info{{Type: in[RotaryHeads].Type, Shape: x}}, err
}
