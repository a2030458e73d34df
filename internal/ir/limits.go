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

// maxNesting keeps the recursion over nested graphs far from the end of any stack.
const maxNesting = 1000

// WithDefaults returns l with the default for each field that is zero.
func (l Limits) WithDefaults() Limits {
	return Limits{
		FileBytes: cmp.Or(l.FileBytes, 16<<30),
		Nodes:     cmp.Or(l.Nodes, 200_000),
		Nesting:   cmp.Or(l.Nesting, 64),
		Rank:      cmp.Or(l.Rank, MaxRank/2),
		RunBytes:  cmp.Or(l.RunBytes, min(8<<30, math.MaxInt/2)),
		LoopTurns: cmp.Or(l.LoopTurns, 500_000),
	}
}

// Validate reports limits that cannot be honoured.
func (l Limits) Validate() error {
	switch {
	case min(l.FileBytes, l.RunBytes, l.LoopTurns, int64(min(l.Nodes, l.Nesting, l.Rank))) < 0:
		return fmt.Errorf("the limits %+v have a negative field", l)
	case l.Rank > MaxRank:
		return fmt.Errorf("the limit Rank is %d, and cannot be above %d", l.Rank, MaxRank)
	case l.Nesting > maxNesting:
		return fmt.Errorf("the limit Nesting is %d, and cannot be above %d", l.Nesting, maxNesting)
	}
	return nil
}

// ErrLimit is what every error from LimitError matches.
var ErrLimit = errors.New("past the limit")

// LimitError returns the error for something that the named field of Limits does not allow.
func LimitError[T int | int64](name string, limit T, format string, args ...any) error {
	return fmt.Errorf("%s, which is %w %s of %d", fmt.Sprintf(format, args...), ErrLimit, name, limit)
}

// CheckRank checks the rank of a value.
func (l Limits) CheckRank(shape Shape) error {
	if len(shape) > l.Rank {
		return LimitError("Rank", l.Rank, "a value has %d dimensions", len(shape))
	}
	return nil
}

// CheckGraph checks a whole graph. Weights count once for each node that reads them, since each may pack a copy.
// Quantised ones count for the nodes that read them dequantised.
func (l Limits) CheckGraph(g *Graph) error {
	c := &graphChecker{Limits: l, quantisedBytes: map[*Value]int64{}}
	if err := c.checkGraph(g, 0); err != nil {
		return err
	}
	if c.weightBytes > l.FileBytes {
		return LimitError("FileBytes", l.FileBytes, "the nodes together read %d bytes of weights", c.weightBytes)
	}
	return nil
}

// A graphChecker totals a graph and its subgraphs.
type graphChecker struct {
	Limits
	nodeCount      int
	weightBytes    int64
	quantisedBytes map[*Value]int64 // the bytes of the constant of which a value is a dequantised view
}

func (c *graphChecker) checkGraph(g *Graph, depth int) error {
	c.nodeCount += len(g.Nodes)
	switch {
	case depth > c.Nesting:
		return LimitError("Nesting", c.Nesting, "graphs are nested %d deep", depth)
	case c.nodeCount > c.Nodes:
		return LimitError("Nodes", c.Nodes, "the model has %d or more nodes", c.nodeCount)
	}

	for _, v := range g.Inputs {
		if err := c.CheckRank(v.Shape); err != nil {
			return err
		}
	}
	for _, n := range g.Nodes {
		if err := c.checkNode(n, depth); err != nil {
			return err
		}
	}
	return nil
}

func (c *graphChecker) checkNode(n *Node, depth int) error {
	for _, v := range slices.Concat(n.Inputs, n.Outputs) {
		if v == nil {
			continue
		}
		if err := c.CheckRank(v.Shape); err != nil {
			return err
		}
		c.weightBytes += int64(len(v.Const.Bytes())) + c.quantisedBytes[v]
	}

	// A Dequantise or a view packs nothing itself, and passes its weights on to its readers.
	var passed int64
	switch n.Op.(type) {
	case Dequantise:
		passed = int64(len(n.Inputs[0].Const.Bytes()))
	case Viewer:
		passed = c.quantisedBytes[n.Inputs[0]]
	}
	if passed > 0 {
		c.weightBytes -= passed
		c.quantisedBytes[n.Outputs[0]] = passed
	}

	if controlFlow, ok := n.Op.(ControlFlow); ok {
		for _, subgraph := range controlFlow.Subgraphs() {
			if err := c.checkGraph(subgraph, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}
