package lowering

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

// classical is the prefix, in a family's table, of the operators for classical machine learning.
const classical = "ai.onnx.ml."

const encoderAttributes = "classes_strings keys_floats keys_int64s keys_strings keys_tensor " +
	"values_floats values_int64s values_strings values_tensor default_float default_int64 default_string default_tensor"

func features() family {
	return family{"Features and labels (ai.onnx.ml)", map[string]operator{
		classical + "Scaler":     op(scaler, 1, "offset scale"),
		classical + "Normalizer": op(normaliser, 1, "norm"),
		classical + "Binarizer":  op(binariser, 1, "threshold"),
		classical + "Imputer": op(imputer, 1,
			"imputed_value_floats imputed_value_int64s replaced_value_float replaced_value_int64"),
		classical + "OneHotEncoder":         op(oneHotEncoder, 1, "cats_int64s cats_strings zeros"),
		classical + "LabelEncoder":          op(labelEncoder, 1, encoderAttributes),
		classical + "CategoryMapper":        op(categoryMapper, 1, "cats_int64s cats_strings default_int64 default_string"),
		classical + "ArrayFeatureExtractor": op(arrayFeatureExtractor, 2, ""),
		classical + "FeatureVectorizer":     op(featureVectoriser, anyNumber, "inputdimensions"),
		classical + "ZipMap": op(zipMap, 1, "classlabels_int64s classlabels_strings").
			withNote("The result is the tensor of scores, and the keys are its [labels](classical.md#labels)."),
	}}
}

// list returns the first of some attributes that is not empty, as a constant vector. It is the zero value if none is.
func (n *node) list(names ...string) value {
	for _, name := range names {
		switch a := n.attributes[name]; {
		case a == nil:
		case a.Tensor != nil && a.Tensor.Values == nil:
			if earlier := n.weights.Decoded[a.Tensor]; earlier != nil { // in a function that is called again
				n.charge(earlier.Len() / listElementsPerStep)
			}
			if v := n.constantValue(a.Tensor); n.Err == nil && v.tensor.Const != nil && v.tensor.Len() > 0 {
				v.tensor = ir.Const(ir.Borrow(v.tensor.Type, v.tensor.Const.Bytes(), v.tensor.Len()))
				return v
			}
		case a.Tensor != nil:
			n.refusef("the attribute %q is a sparse tensor, which is not supported", name)
		case len(a.Floats) > 0:
			return value{tensor: floats(a.Floats)}
		case len(a.Ints) > 0:
			return value{tensor: ir.Const(tensor.Of(a.Ints, len(a.Ints)))}
		case len(a.Strings) > 0:
			return n.strings(a.Strings)
		}
	}
	return value{}
}

// requiredList is list for attributes of which one must be given.
func (n *node) requiredList(names ...string) value {
	v := n.list(names...)
	if v.tensor == nil {
		n.failf("the attribute %q is missing or empty", names[0])
		return value{tensor: ints(0)}
	}
	return v
}

// perFeature returns an attribute that has one element for each feature of x or one for all, in the type of x.
func (n *node) perFeature(x *ir.Value, name string) *ir.Value {
	list := n.requiredList(name).tensor
	if list.Len() == 1 {
		list = n.toScalar(list)
	}
	n.requireBroadcast("the attribute "+name, list, n.shape(x))
	return n.Cast(list, x.Type)
}

func scaler(n *node) {
	x := n.in(0)
	if x.Type != tensor.Float64 {
		x = n.Cast(x, tensor.Float32)
	}
	if n.has("offset") {
		x = n.sub(x, n.perFeature(x, "offset"))
	}
	if n.has("scale") {
		x = n.mul(x, n.perFeature(x, "scale"))
	}
	n.out(n.Cast(x, tensor.Float32))
}

func normaliser(n *node) {
	x := n.Cast(n.in(0), tensor.Float32)
	if p := choice(n, "norm", "MAX", map[string]int{"MAX": 0, "L1": 1, "L2": 2}); p > 0 {
		n.out(lower.LpNormalise(&n.Builder, x, p, -1))
		return
	}
	greatest := n.reduce(ops.ReduceMax, x, ints(-1))
	n.out(n.div(x, n.where(n.Map(ir.Equal, greatest, scalarLike(x, 0)), scalarLike(x, 1), greatest)))
}

func binariser(n *node) {
	x := n.in(0)
	if !ir.IsFloat(x.Type) {
		x = n.Cast(x, tensor.Float32)
	}
	n.outLike(n.less(scalarLike(x, n.float("threshold", 0)), x))
}

func imputer(n *node) {
	x := n.in(0)
	var missing *ir.Value
	name := "imputed_value_floats"
	switch replaced := n.float("replaced_value_float", 0); {
	case !ir.IsFloat(x.Type):
		name = "imputed_value_int64s"
		missing = n.Map(ir.Equal, x, n.Cast(n.defaultOr(intScalar(0), "replaced_value_int64"), x.Type))
	case math.IsNaN(replaced):
		missing = n.Map(ir.IsNaN, x)
	default:
		missing = n.Map(ir.Equal, x, scalarLike(x, replaced))
	}
	n.out(n.where(missing, n.perFeature(x, name), x))
}

// defaultOr returns, as a scalar, the first of some attributes that is given.
func (n *node) defaultOr(otherwise *ir.Value, names ...string) *ir.Value {
	if given := n.list(names...).tensor; given != nil {
		return n.toScalar(given)
	}
	return otherwise
}

func oneHotEncoder(n *node) {
	x, categories := n.anyInput(0), n.requiredList("cats_int64s", "cats_strings")
	if floating := n.in(0); ir.IsFloat(floating.Type) { // a NaN is no category, although it is cast to 0
		x.tensor = n.where(n.Map(ir.IsNaN, floating), n.toScalar(ir.Ints[int64](math.MinInt64)), n.Cast(floating, tensor.Int64))
	}

	columns := ir.Iota(categories.tensor.Len())
	table, assertion := ints(append(columns, -1)...), ops.Assertion{}
	if n.integer("zeros", 1) == 0 {
		table = ints(columns...)
		assertion = ops.Assertion{
			Operator: "OneHotEncoder", Cause: "an input is not one of the categories that the model was trained with",
		}
	}
	encode := func(hot *ir.Value) *ir.Value {
		return n.Cast(n.Map(ir.Equal, n.unsqueeze(hot, -1), n.Cast(ints(columns...), tensor.Int32)), tensor.Float32)
	}

	// For a few categories, a table has each row of the result.
	const fewCategories = 64
	table = n.Cast(table, tensor.Int32)
	if len(columns) <= fewCategories {
		n.out(n.lookUp(x, categories, encode(table), assertion))
	} else {
		n.out(encode(n.lookUp(x, categories, table, assertion)))
	}
}

func labelEncoder(n *node) {
	if n.has("classes_strings") { // opset 1
		names := n.requiredList("classes_strings")
		n.mapEitherWay(names, value{tensor: ints(ir.Iota(names.tensor.Len())...)})
		return
	}
	n.mapKeys(n.requiredList("keys_int64s", "keys_floats", "keys_strings", "keys_tensor"),
		n.requiredList("values_int64s", "values_floats", "values_strings", "values_tensor"))
}

func categoryMapper(n *node) {
	n.mapEitherWay(n.requiredList("cats_strings"), n.requiredList("cats_int64s"))
}

// mapEitherWay maps strings to numbers, or numbers to strings, as the input needs.
func (n *node) mapEitherWay(names, numbers value) {
	if holdsStrings(n.value(0)) {
		n.mapKeys(names, numbers)
	} else {
		n.mapKeys(numbers, names)
	}
}

// mapKeys gives each element of the input the value of its key, or the node's default.
func (n *node) mapKeys(keys, values value) {
	x := n.anyInput(0)
	if keys.tensor.Len() != values.tensor.Len() {
		n.failf("it has %d keys, but %d values", keys.tensor.Len(), values.tensor.Len())
	}

	result := value{vocabulary: values.vocabulary}
	if !holdsStrings(x) && !holdsStrings(keys) && indexesAll(n.in(0), keys.tensor) {
		// The default cannot be a result, and so is kept out of the labels.
		n.noteClasses(values, x.tensor)
		result.tensor = n.pick(values.tensor, x.tensor)
	} else {
		table := n.concat(0, values.tensor, n.flatten(n.defaultValue(values)))
		result.tensor = n.lookUp(value{tensor: n.in(0), vocabulary: x.vocabulary}, keys, table, ops.Assertion{})
	}
	n.outputs = []value{result}
}

// indexesAll reports whether the keys count up from 0, and x is known to be among them.
func indexesAll(x, keys *ir.Value) bool {
	list, known := keys.KnownInts()
	if !known || !countsUp(list) {
		return false
	}
	if scores := argMaxOperand(x); scores != nil {
		return scores.Dim(-1) == len(list)
	}
	given, known := x.KnownInts()
	return known && !slices.ContainsFunc(given, func(i int64) bool { return i < 0 || i >= int64(len(list)) })
}

// defaultValue returns what an encoder gives for an unknown key. A string joins the vocabulary of the values.
func (n *node) defaultValue(values value) *ir.Value {
	typ := values.tensor.Type
	switch {
	case holdsStrings(values):
		name := "_Unused"
		if given := n.list("default_tensor", "default_string"); holdsStrings(given) && n.Err == nil {
			name = given.vocabulary.names[0]
		}
		return n.encode(values.vocabulary, []string{name})
	case ir.IsFloat(typ):
		return n.Cast(n.defaultOr(ir.Scalar(typ, math.Copysign(0, -1)), "default_tensor", "default_float"), typ)
	}
	return n.Cast(n.defaultOr(intScalar(-1), "default_tensor", "default_int64"), typ)
}

// atLeastMatrix makes a vector into a row.
func (b *builder) atLeastMatrix(x *ir.Value) *ir.Value {
	if x.Rank() >= 2 {
		return x
	}
	return b.expand(x, ints(1, 1))
}

func arrayFeatureExtractor(n *node) {
	x, indices := n.in(0), n.in(1)
	n.noteClasses(n.anyInput(0), indices)

	// Converters take one column at a time, or a range of them. A slice of those is only a view.
	if list, known := indices.KnownInts(); known && isRangeWithin(list, x.Dim(-1)) {
		n.out(n.atLeastMatrix(n.slice(x, -1, ir.Ints(list[0]), ir.Ints(list[len(list)-1]+1))))
		return
	}
	n.out(n.atLeastMatrix(n.Add(ops.Gather{Axis: -1, NoWrap: true}, x, n.flatten(indices))))
}

func isRangeWithin(list []int64, length int) bool {
	for i, index := range list {
		if index != list[0]+int64(i) || index < 0 || index >= int64(length) {
			return false
		}
	}
	return len(list) > 0
}

// featureVectoriser cuts or pads each input to its stated width.
func featureVectoriser(n *node) {
	parts, widths := n.allInputs(), n.integers("inputdimensions")
	if len(widths) != len(parts) || slices.Min(widths) < 0 {
		n.failf("inputdimensions is %v, expected a width for each of the %d inputs", widths, len(parts))
		return
	}
	for i, x := range parts {
		x = n.Add(ops.Flatten{Axis: 1}, n.atLeastMatrix(n.Cast(x, tensor.Float32)))
		parts[i] = n.Add(ops.Pad{}, x, n.joinInts(ints(0, 0, 0), n.sub(ints(widths[i]), n.dim(x, 1))))
	}
	n.out(n.concat(1, parts...))
}

// zipMap reshapes its input, so that the width is known even if that of the input is not.
func zipMap(n *node) {
	classes := n.requiredList("classlabels_int64s", "classlabels_strings")
	x, count := n.rows(n.in(0)), ints(classes.tensor.Len())
	n.require(n.dim(x, 1), ir.Matches, count, "the input has %d scores for %d classes", n.dim(x, 1), count)
	scores := n.reshape(x, n.dim(x, 0), count)
	n.nameColumns(scores, classes)
	n.out(scores)
}

// rows returns a matrix with a row for each sample. A vector is one sample.
func (b *builder) rows(x *ir.Value) *ir.Value {
	if x.Rank() == 2 {
		return x
	}
	b.require(intScalar(2), ir.AtLeast, b.rank(x), "the input has shape %v, expected 1 or 2 dimensions", b.shape(x))
	return b.Add(ops.Flatten{Axis: -1}, x)
}
