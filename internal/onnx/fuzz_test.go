package onnx_test

import (
	"context"
	"math"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/onnx"
	"github.com/anylane/anylane/internal/onnx/lowering"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

// importAndRun imports any bytes and, if they are a model without inputs, runs its nodes for as long as they are small.
// Either may fail, but neither may panic, and a node must give what was inferred at load.
func importAndRun(t *testing.T, data []byte) {
	_, undescribed := onnxfile.Describe(data, ir.Limits{})
	m, err := onnx.Import(ir.Load{}, data, nil, ir.Limits{})
	if err == nil && undescribed != nil {
		t.Fatalf("the model imports, but Describe gives %v", undescribed)
	}
	if err != nil {
		return
	}
	suite.RunAnyBytes(t, data)
	checkClosed(t, m.Graph)
	if len(m.Inputs) > 0 {
		return
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	large := func(v ir.Info) bool {
		return v.Len() > 1<<16 || slices.ContainsFunc(v.Shape, func(d int) bool { return d > 1<<16 })
	}
	for _, n := range m.Graph.Nodes {
		in := make([]*tensor.Tensor, len(n.Inputs))
		for i, info := range n.Infos() {
			in[i] = info.Const
		}
		infos, _ := ir.Infer(n.Op, n.Infos())
		if _, nested := n.Op.(ir.ControlFlow); nested || slices.ContainsFunc(append(n.Infos(), infos...), large) {
			return
		}
		out, err := ref.Eval(ctx, n.Op, in...)
		if err != nil {
			return
		}
		for i, v := range n.Outputs {
			if !fits(out[i], v.Info) {
				t.Fatalf("%v gives %v, but was inferred as %v", n, out[i], v.Info)
			}
			v.Info = ir.InfoOf(out[i])
		}
	}
}

// checkClosed checks that a graph, and each within it, makes every value before using it.
func checkClosed(t *testing.T, g *ir.Graph) {
	made := map[*ir.Value]bool{nil: true}
	for _, n := range slices.Concat([]*ir.Node{{Outputs: g.Inputs}}, g.Nodes, []*ir.Node{{Inputs: g.Outputs}}) {
		if slices.ContainsFunc(n.Inputs, func(v *ir.Value) bool { return !made[v] && v.Const == nil }) {
			t.Fatalf("node %q uses a value from outside its graph", n.Name)
		}
		for _, v := range n.Outputs {
			made[v] = true
		}
		if nesting, ok := n.Op.(ir.ControlFlow); ok {
			for _, inner := range nesting.Subgraphs() {
				checkClosed(t, inner)
			}
		}
	}
}

func FuzzImport(f *testing.F) {
	seen := map[string]bool{}
	for _, c := range recordedCases(f) {
		if operator, _, _ := strings.Cut(c.name, "_"); !seen[operator] {
			seen[operator] = true
			constant, _ := frozen(c.model, c.sets[0].inputs, 0)
			f.Add(c.model)
			f.Add(constant)
		}
	}
	for _, c := range labelCases() {
		f.Add(c.model())
	}
	f.Fuzz(importAndRun)
}

// A mutator writes nodes that are well encoded, and so reach the lowerings, but have odd inputs and attributes.
type mutator struct{ *rand.Rand }

func among[T any](m mutator, options ...T) T { return options[m.IntN(len(options))] }

func (m mutator) integers(count int) []int64 {
	list := make([]int64, count)
	for i := range list {
		list[i] = among[int64](m, 0, 1, 1, 2, 2, 3, -1, -2)
		if m.IntN(12) == 0 {
			list[i] = among[int64](m, 33, -40, 1<<24, math.MaxInt32, math.MaxInt64, math.MinInt64, ir.UnknownInt)
		}
	}
	return list
}

func (m mutator) attribute(name string) []byte {
	if (name == "to" || strings.HasSuffix(name, "dtype")) && m.IntN(2) == 0 {
		return intAttribute(name, int64(m.lowPrecisionType()))
	}
	return among(m, intAttribute(name, m.integers(1)...), intAttribute(name, m.integers(m.IntN(5))...),
		floatAttribute(name, among(m, 0, -1, 0.5, float32(math.NaN()), 1e30)),
		textAttribute(name, among(m, "", "SAME_UPPER", "ij,j...->i", "bidirectional", "cubic", "reflect", "add")))
}

// lowPrecisionType returns bfloat16 or one of the narrow types, which follow it.
func (m mutator) lowPrecisionType() onnxfile.DataType {
	return bfloat16Type + onnxfile.DataType(m.IntN(int(onnxfile.Float6E3M2-bfloat16Type)+1))
}

func (m mutator) lowPrecisionTensor(name string, dims []int64, count int) []byte {
	typ := m.lowPrecisionType()
	data := make([]byte, (count*typ.Bits()+7)/8)
	for i := range data {
		data[i] = byte(m.Uint32())
	}
	return initialiser(name, int64(typ), dims, message(9, data))
}

func (m mutator) tensor(name string) []byte {
	dims, count := make([]int64, m.IntN(5)), 1
	for i := range dims {
		dims[i] = among[int64](m, 0, 1, 1, 2, 2, 2, 3, 4)
		count *= int(dims[i])
	}
	typ := among[int64](m, float32Type, float32Type, int64Type, int64Type, uint8Type, boolType)
	if m.IntN(8) == 0 {
		return m.lowPrecisionTensor(name, dims, count)
	}
	switch m.IntN(6) {
	case 0:
		return message(11, text(1, name), message(2, message(1, number(1, typ))))
	case 1:
		return input(name, typ, m.integers(len(dims))...)
	}
	if typ == float32Type {
		elements := make([]float32, count)
		for i := range elements {
			elements[i] = among(m, 0, 1, 2, -1, 0.5, 1e30, float32(math.NaN()), float32(math.Inf(-1)))
		}
		return initialiser(name, typ, dims, message(9, tensor.Of(elements, count).Bytes()))
	}
	return initialiser(name, typ, dims, number(7, m.integers(count)...))
}

// randomNode writes one node of an operator from nothing.
func (m mutator) randomNode(row lowering.OperatorRow) []byte {
	dot := strings.LastIndex(row.Name, ".")
	graph, attributes := [][]byte{output("y")}, [][]byte{text(7, row.Name[:max(dot, 0)])}
	for _, name := range strings.Split("abcdef"[:m.IntN(4)+m.IntN(3)], "") {
		graph = append(graph, m.tensor(name))
		attributes = append(attributes, text(1, among(m, name, name, name, "a", "")))
	}
	for _, name := range row.Attributes {
		if m.IntN(len(row.Attributes)+1) == 0 {
			attributes = append(attributes, m.attribute(name))
		}
	}
	graph = append(graph, node(row.Name[dot+1:], "", among(m, "y", "y", "y,z"), attributes...))
	return append(message(7, graph...), message(8, number(2, among[int64](m, 6, 9, 11, 18, 24)))...)
}

func textAt(data []byte, field protowire.Number) (s string) {
	edit(data, func(contents []byte) []byte {
		s = string(contents)
		return nil
	}, field)
	return s
}

// mutate changes a few things in a valid model.
func (m mutator) mutate(c testCase, rows []lowering.OperatorRow) []byte {
	data, _ := frozen(c.model, c.sets[0].inputs, m.IntN(2))
	data = edit(data, func(stored []byte) []byte {
		if m.IntN(5) == 0 {
			return m.tensor(textAt(stored, 8))
		}
		return message(5, stored)
	}, 7, 5)
	return edit(data, func(node []byte) []byte {
		kind := textAt(node, 4)
		for _, row := range rows {
			if len(row.Attributes) > 0 && strings.HasSuffix(row.Name, kind) && m.IntN(3) == 0 {
				node = slices.Concat(node, m.attribute(among(m, row.Attributes...)))
			}
		}
		return message(1, edit(node, func(name []byte) []byte {
			if m.IntN(20) == 0 {
				return among(m, message(1), nil)
			}
			return message(1, name)
		}, 1))
	}, 7, 1)
}

// FuzzMisuse lets the fuzzer steer what TestMisusedOperatorsDoNotPanic does by chance.
func FuzzMisuse(f *testing.F) {
	rows, cases := lowering.OperatorRows(), recordedCases(f)
	f.Add(uint16(0), uint64(1))
	for i := len(cases) - len(archived(f, "formats.tar.gz")); i < len(cases); i += 4 {
		f.Add(uint16(i), uint64(i))
	}
	f.Fuzz(func(t *testing.T, which uint16, seed uint64) {
		m := mutator{rand.New(rand.NewPCG(seed, 2))}
		importAndRun(t, m.randomNode(rows[int(which)%len(rows)]))
		importAndRun(t, m.mutate(cases[int(which)%len(cases)], rows))
	})
}

func TestMisusedOperatorsDoNotPanic(t *testing.T) {
	m, rounds := mutator{rand.New(rand.NewPCG(1, 2))}, 30
	if os.Getenv("ANYLANE_TEST_FULL") != "" {
		rounds = 2000
	}
	var data []byte
	defer func() {
		if fault := recover(); fault != nil {
			t.Fatalf("%v\nin the model %q\n%s", fault, data, debug.Stack())
		}
	}()
	rows, cases := lowering.OperatorRows(), append(recordedCases(t), archived(t, "reference.tar.gz")...)
	for range rounds {
		for _, row := range rows {
			data = m.randomNode(row)
			importAndRun(t, data)
		}
		for _, c := range cases {
			data = m.mutate(c, rows)
			importAndRun(t, data)
		}
	}
}
