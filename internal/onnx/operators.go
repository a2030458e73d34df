package onnx

import (
	"math"
	"strings"
	"sync"

	"github.com/anylane/anylane/internal/ir"
)

// many is the number of inputs of an operator that takes any number.
const many = math.MaxInt

// microsoft is the prefix, in a family's table, of ONNX Runtime's own operators.
const microsoft = "com.microsoft."

// An operator is a row of a family's table.
type operator struct {
	lower      func(*node)
	inputs     int    // the most that it takes
	attributes string // all that it understands, in any operator set
	ranks      int    // how many of the first inputs lower needs the rank of
	nibbles    bool   // it takes int4 and uint4 initialisers, as int8 and uint8
	note       string // for docs/operators.md
}

func op(lower func(*node), inputs int, attributes string) operator {
	return operator{lower: lower, inputs: inputs, attributes: attributes}
}

// direct is an operator that is a primitive with the same inputs.
func direct(primitive ir.Op, inputs int) operator {
	return op(func(n *node) { n.primitive(primitive) }, inputs, "")
}

// primitive lowers the node to one that has the same inputs and outputs.
func (n *node) primitive(p ir.Op) {
	var in []*ir.Value
	for i := range n.inputs {
		in = append(in, n.optional(i))
	}
	for len(in) > 0 && in[len(in)-1] == nil {
		in = in[:len(in)-1]
	}
	n.out(n.AddAll(p, in...)...)
}

func (o operator) needsRanks(inputs int) operator {
	o.ranks = inputs
	return o
}

func (o operator) noting(note string) operator {
	o.note = note
	return o
}

// A family is the operators of one file.
type family struct {
	title string
	table map[string]operator
}

func families() []family {
	return []family{
		arithmetic(), activations(), convolutions(), pools(), products(), norms(), reductions(), constants(),
		movements(), indexing(), resizes(), samplers(), attentions(), rotations(), recurrents(), controlFlow(),
		sequences(), signals(), quantised(), quantisedLayers(), packings(), randoms(), losses(),
	}
}

var operators = sync.OnceValue(func() map[operatorID]operator {
	all := map[operatorID]operator{}
	for _, f := range families() {
		for name, op := range f.table {
			dot := strings.LastIndex(name, ".")
			all[operatorID{domain: name[:max(dot, 0)], kind: name[dot+1:]}] = op
		}
	}
	return all
})
