package lowering

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// No tensor holds strings. The strings that a model makes are all in its file, and so a tensor of them is lowered to
// their int64 indices in a vocabulary. An output's port then has that vocabulary as its labels.

const (
	noStringInputs onnxfile.Unsupported = "string inputs are not supported: turn text and categories into numbers before " +
		"the model, and convert it again without that step"
	noMaps onnxfile.Unsupported = "maps are not supported: convert the model again without DictVectorizer, so that it takes " +
		"a tensor of numbers"
	onlyLabels onnxfile.Unsupported = "strings are supported only as class labels, which can be picked, moved and compared " +
		"outside branches and loops"
)

// takesMap reports whether an operator is one of those whose input is a map.
func takesMap(id onnxfile.OperatorID) bool {
	return id.String() == classical+"DictVectorizer" || id.String() == classical+"CastMap"
}

// A vocabulary is distinct strings.
type vocabulary struct {
	names   []string
	indices map[string]int64
}

// listElementsPerStep is about how many elements of a list take as long to convert as a node does to lower.
const listElementsPerStep = 32

// encode returns the index of each name, as a constant. It adds those that are new.
func (m *importer) encode(v *vocabulary, names []string) *ir.Value {
	const bytesPerName = 80 // in the map and the lists
	if !m.charge(len(names) / listElementsPerStep) {
		return ints()
	}
	pages.Require(bytesPerName * int64(len(names)))

	indices := make([]int64, len(names))
	for i, name := range names {
		if _, known := v.indices[name]; !known {
			v.indices[name] = int64(len(v.names))
			v.names = append(v.names, name)
		}
		indices[i] = v.indices[name]
	}
	return ir.Ints(indices...)
}

func newVocabulary() *vocabulary { return &vocabulary{indices: map[string]int64{}} }

// strings returns a constant vector of strings.
func (m *importer) strings(list []string) value {
	v := newVocabulary()
	return value{tensor: m.encode(v, list), vocabulary: v}
}

// constantValue returns a tensor of the file, which may hold strings or a narrow type.
func (m *importer) constantValue(t *onnxfile.Tensor) value {
	if t.DataType != onnxfile.String || t.Values != nil {
		return tagged(m.constant(t), t.DataType)
	}
	v := m.strings(t.Strings)
	v.tensor = m.reshape(v.tensor, ir.Ints(t.Dims...))
	return v
}

func holdsStrings(v value) bool { return v.vocabulary != nil }

// A stringUse says which inputs of an operator may be strings, and whether its outputs then are.
type stringUse struct {
	first, last int
	passesOn    bool
}

var moves = stringUse{passesOn: true}

var stringUses = map[string]stringUse{
	"Identity": moves, "Reshape": moves, "Flatten": moves, "Squeeze": moves, "Unsqueeze": moves, "Transpose": moves,
	"Expand": moves, "Tile": moves, "Slice": moves, "Split": moves, "Compress": moves,
	"Gather": moves, "GatherElements": moves, "GatherND": moves, classical + "ArrayFeatureExtractor": moves,
	"Concat": {0, anyNumber, true}, "Where": {1, 2, true}, "Equal": {0, 1, false}, "Shape": {}, "Size": {},
	classical + "LabelEncoder": {}, classical + "CategoryMapper": {}, classical + "OneHotEncoder": {},
}

// applyToStrings lowers an operator that has strings among its inputs, by applying it to their indices.
func (n *node) applyToStrings(op operator) {
	name := n.file.String()
	if name == "Cast" && onnxfile.DataType(n.integer("to", 0)) == onnxfile.String {
		n.outputs = []value{n.value(0)}
		return
	}
	use, known := stringUses[name]
	if !known {
		n.Fail(onlyLabels)
		return
	}
	for i, v := range n.inputs {
		if holdsStrings(v) != (i >= use.first && i <= use.last) {
			n.failf("only some of the inputs are strings, or the wrong ones")
			return
		}
	}

	shared := n.shareVocabulary(n.inputs[use.first : min(use.last, len(n.inputs)-1)+1])
	if name == "Gather" {
		n.noteClasses(n.value(0), n.in(1))
	}
	n.withRanks(op)
	for i := 0; i < len(n.outputs) && use.passesOn; i++ {
		n.outputs[i].vocabulary = shared
	}
}

// shareVocabulary makes values of strings index one vocabulary.
func (n *node) shareVocabulary(list []value) *vocabulary {
	if !slices.ContainsFunc(list, func(v value) bool { return v.vocabulary != list[0].vocabulary }) {
		return list[0].vocabulary
	}
	shared := newVocabulary()
	for i, v := range list {
		list[i] = value{tensor: n.pick(n.encode(shared, v.vocabulary.names), v.tensor), vocabulary: shared}
	}
	return shared
}

// pick returns the elements of a constant vector at indices that are known to be in range.
func (n *node) pick(table, indices *ir.Value) *ir.Value {
	if list, known := table.KnownInts(); known && table.Type == indices.Type && countsUp(list) {
		return indices
	}
	return n.Add(ops.Gather{}, table, indices)
}

// countsUp reports whether a list is 0, 1, 2 and so on.
func countsUp(list []int64) bool {
	for i, v := range list {
		if v != int64(i) {
			return false
		}
	}
	return true
}

// nameColumns records that the last axis of some scores is for the classes in a constant of strings or integers.
func (m *importer) nameColumns(scores *ir.Value, classes value) {
	if classes.tensor.Len() != scores.Dim(-1) || !m.charge(classes.tensor.Len()/listElementsPerStep) {
		return
	}
	list, known := classes.tensor.KnownInts()
	if !known {
		return
	}

	names := pages.Make[string](len(list))
	for i, class := range list {
		if holdsStrings(classes) {
			names[i] = classes.vocabulary.names[class]
		} else {
			names[i] = strconv.FormatInt(class, 10)
		}
	}
	m.columnNames[scores] = names
}

// noteClasses names the columns of the scores whose ArgMax picks from a table of classes. That is how a converter ends a
// classifier for which ONNX has no operator.
func (m *importer) noteClasses(table value, indices *ir.Value) {
	if scores := argMaxOperand(indices); scores != nil && table.tensor.Rank() == 1 {
		m.nameColumns(scores, table)
	}
}

// argMaxOperand returns the value along whose last axis the indices are the ArgMax, or nil.
func argMaxOperand(indices *ir.Value) *ir.Value {
	const mostSteps = 5 // converters put a cast and a reshape or two between them
	for step := 0; step < mostSteps && indices.Node != nil; step++ {
		op, from := indices.Node.Op, indices.Node.Input(0)
		if arg, isArg := op.(ops.ArgReduce); isArg && !arg.Min && isLastAxis(from, arg.Axis) {
			return from
		}
		_, reshapes := op.(ops.Reshaper)
		cast, isMap := op.(ir.Map)
		if !reshapes && (!isMap || cast.Func != ir.Cast || !ir.IsIndex(cast.To)) {
			break
		}
		indices = from
	}
	return nil
}

// spreadColumnNames passes the names on to whatever is computed from scores column by column, such as probabilities.
func (m *importer) spreadColumnNames() {
	for _, n := range m.Graph.Nodes {
		switch n.Op.(type) {
		case ir.Map, ops.Softmax, ops.Reshaper:
		default:
			continue
		}
		result := n.Outputs[0]
		for _, v := range n.Inputs {
			names := m.columnNames[v]
			if names != nil && len(names) == result.Dim(-1) && m.columnNames[result] == nil {
				m.columnNames[result] = names
			}
		}
	}
}

// labelsOf returns the labels of an output's port. Integers that are not strings have none, since they would be taken for
// indices of them.
func (m *importer) labelsOf(v value) (labels []string) {
	if holdsStrings(v) {
		labels = slices.Clip(v.vocabulary.names)
	} else if ir.IsFloat(v.tensor.Type) {
		labels = m.columnNames[v.tensor]
	}
	m.charge(len(labels) / listElementsPerStep) // a caller gets a copy for each port
	return labels
}

// lookUp returns, for each element of x, the element of a table at the position of its key. Those without a key take the
// element after the last key's, or fail the run if there is none. Of equal keys the first counts.
func (n *node) lookUp(x, keys value, table *ir.Value, assertion ops.Assertion) *ir.Value {
	var order []int // of the keys, as the positions below count them
	var positions *ir.Value
	switch {
	case n.Err != nil:
		return ir.Placeholder()
	case holdsStrings(x) != holdsStrings(keys):
		n.failf("only one of the input and the keys holds strings")
		return ir.Placeholder()
	case holdsStrings(x):
		return n.lookUp(value{tensor: n.translate(x, keys.vocabulary)}, value{tensor: keys.tensor}, table, assertion)
	case ir.IsInteger(x.tensor.Type) && ir.IsInteger(keys.tensor.Type):
		positions, order = findAmong(n, x.tensor, ir.ToInt64(keys.tensor.Const))
	case x.tensor.Type != keys.tensor.Type:
		n.failf("the input is %v, but the keys are %v", x.tensor.Type, keys.tensor.Type)
		return ir.Placeholder()
	case x.tensor.Type == tensor.Float32:
		positions, order = findAmong(n, x.tensor, ir.Elements[float32](keys.tensor.Const))
	default:
		positions, order = findAmong(n, x.tensor, ir.ToFloat64(keys.tensor.Const))
	}

	if count := keys.tensor.Len(); table.Dim(0) > count {
		order = append(order, count)
	}
	return n.Add(ops.Gather{Assertion: assertion}, n.Add(ops.Gather{}, table, ints(order...)), positions)
}

// translate returns the indices of strings in another vocabulary, with −1 for those that it lacks.
func (n *node) translate(x value, to *vocabulary) *ir.Value {
	n.charge(len(x.vocabulary.names) / listElementsPerStep)
	indices := pages.Make[int64](len(x.vocabulary.names))
	for i, name := range x.vocabulary.names {
		index, known := to.indices[name]
		if !known {
			index = -1
		}
		indices[i] = index
	}
	return n.pick(ir.Ints(indices...), x.tensor)
}

// findAmong searches the keys in ascending order. It also returns where each of those is in the list.
func findAmong[T int64 | float32 | float64](n *node, x *ir.Value, keys []T) (positions *ir.Value, order []int) {
	order = ir.Iota(len(keys))
	if n.opset < 4 { // only later is a NaN a key like any other
		order = slices.DeleteFunc(order, func(i int) bool { return keys[i] != keys[i] })
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Or(cmp.Compare(keys[i], keys[j]), i-j) })
	order = slices.CompactFunc(order, func(i, j int) bool { return cmp.Compare(keys[i], keys[j]) == 0 })

	sorted := pages.Make[T](len(order))
	for i, from := range order {
		sorted[i] = keys[from]
	}
	list := ir.Const(tensor.Of(sorted, len(sorted)))
	return n.Add(ops.Find{}, n.Cast(x, list.Type), list), order
}
