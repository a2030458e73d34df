package lowering

import (
	"maps"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
)

// anyNumber is the number of inputs of an operator that takes any number.
const anyNumber = math.MaxInt

// microsoft is the prefix, in a family's table, of ONNX Runtime's own operators.
const microsoft = "com.microsoft."

// An operator is a row of a family's table.
type operator struct {
	lower      func(*node)
	inputs     int    // the most that it takes
	attributes string // all that it understands, in any operator set
	ranks      int    // how many of the first inputs lower needs the rank of
	note       string // for docs/operators.md

	narrowInputs []int // those that may be of a narrow type
	float4Inputs []int // those that it may take as a float4Matrix
}

// op makes a row of a table. The attributes are separated by spaces.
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

// needsRanks marks an operator whose lowering must know the ranks of its first inputs.
func (o operator) needsRanks(inputs int) operator {
	o.ranks = inputs
	return o
}

func (o operator) withNote(note string) operator {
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
		sequences(), signals(), quantised(), contribQuantised(), packings(), randoms(), losses(), nGrams(), legacy(),
		features(), predictors(),
	}
}

var operators = sync.OnceValue(func() map[onnxfile.OperatorID]operator {
	all := map[onnxfile.OperatorID]operator{}
	for _, f := range families() {
		for name, op := range f.table {
			dot := strings.LastIndex(name, ".")
			all[onnxfile.OperatorID{Domain: name[:max(dot, 0)], OpType: name[dot+1:]}] = op
		}
	}
	return all
})

// An OperatorRow describes a supported operator.
type OperatorRow struct {
	Family, Name, Note string
	Attributes         []string
}

// OperatorRows lists the operators by family, then by name, for docs/operators.md and the fuzzers.
func OperatorRows() (rows []OperatorRow) {
	for _, f := range families() {
		for _, name := range slices.Sorted(maps.Keys(f.table)) {
			op := f.table[name]
			rows = append(rows, OperatorRow{f.title, name, op.note, strings.Fields(op.attributes)})
		}
	}
	return rows
}
