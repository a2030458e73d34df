package ir

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
)

// Limits bound what a model may ask for. The root package describes the fields; zero stands for the default.
type Limits struct {
	FileBytes int64
	Nodes     int
	Nesting   int
	Rank      int
	RunBytes  int64
	LoopTurns int64
}

// mostNesting keeps the recursion over nested graphs far from the end of any stack.
const mostNesting = 1000

// Filled returns l with the default for each field that is zero.
func (l Limits) Filled() Limits {
	return Limits{
		FileBytes: cmp.Or(l.FileBytes, 16<<30), Nodes: cmp.Or(l.Nodes, 200_000), Nesting: cmp.Or(l.Nesting, 64),
		Rank: cmp.Or(l.Rank, MaxRank/2), RunBytes: cmp.Or(l.RunBytes, min(8<<30, math.MaxInt/2)),
		LoopTurns: cmp.Or(l.LoopTurns, 500_000),
	}
}

// Valid reports limits that cannot be honoured.
func (l Limits) Valid() error {
	switch {
	case min(l.FileBytes, l.RunBytes, l.LoopTurns, int64(min(l.Nodes, l.Nesting, l.Rank))) < 0:
		return fmt.Errorf("the limits %+v have a negative field", l)
	case l.Rank > MaxRank:
		return fmt.Errorf("the limit Rank is %d, and cannot be above %d", l.Rank, MaxRank)
	case l.Nesting > mostNesting:
		return fmt.Errorf("the limit Nesting is %d, and cannot be above %d", l.Nesting, mostNesting)
	}
	return nil
}

// ErrLimit is what every error from Past matches.
var ErrLimit = errors.New("past the limit")

// Past returns the error for something that the named field of Limits does not allow.
func Past[T int | int64](name string, limit T, format string, args ...any) error {
	return fmt.Errorf("%s, which is %w %s of %d", fmt.Sprintf(format, args...), ErrLimit, name, limit)
}

// AdmitsRank checks the rank of a value.
func (l Limits) AdmitsRank(shape Shape) error {
	if len(shape) > l.Rank {
		return Past("Rank", l.Rank, "a value has %d dimensions", len(shape))
	}
	return nil
}

// Admits checks a whole graph. Weights count once for each node that reads them, since each may pack a copy. Quantised
// ones count for the nodes that read them dequantised.
func (l Limits) Admits(g *Graph) error {
	nodes, weights := 0, int64(0)
	behind := map[*Value]int64{} // the bytes of the constant of which a value is a dequantised view
	var walk func(g *Graph, depth int) error
	walk = func(g *Graph, depth int) (err error) {
		switch nodes += len(g.Nodes); {
		case depth > l.Nesting:
			return Past("Nesting", l.Nesting, "graphs are nested %d deep", depth)
		case nodes > l.Nodes:
			return Past("Nodes", l.Nodes, "the model has %d or more nodes", nodes)
		}
		for _, v := range g.Inputs {
			err = cmp.Or(err, l.AdmitsRank(v.Shape))
		}
		for _, n := range g.Nodes {
			for _, v := range slices.Concat(n.Inputs, n.Outputs) {
				if v != nil {
					weights, err = weights+int64(len(v.Const.Bytes()))+behind[v], cmp.Or(err, l.AdmitsRank(v.Shape))
				}
			}
			var passed int64
			switch n.Op.(type) {
			case Dequantise:
				passed = int64(len(n.Inputs[0].Const.Bytes()))
			case Viewer:
				passed = behind[n.Inputs[0]]
			}
			if passed > 0 {
				weights, behind[n.Outputs[0]] = weights-passed, passed
			}
			if nesting, ok := n.Op.(Nesting); ok {
				for _, inner := range nesting.Graphs() {
					if err == nil {
						err = walk(inner, depth+1)
					}
				}
			}
		}
		return err
	}
	if err := walk(g, 0); err != nil || weights <= l.FileBytes {
		return err
	}
	return Past("FileBytes", l.FileBytes, "the nodes together read %d bytes of weights", weights)
}
