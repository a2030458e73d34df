package onnx_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/onnx"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
	"github.com/anylane/anylane/tensor"
)

func mlNode(kind, inputs, outputs string, attributes ...[]byte) []byte {
	return node(kind, inputs, outputs, append(attributes, text(7, "ai.onnx.ml"))...)
}

func floatsAttribute(name string, values ...float32) []byte {
	return message(5, text(1, name), message(7, tensor.Of(values, len(values)).Bytes()))
}

// wordsAttribute and wordsTable take their strings between spaces.
func wordsAttribute(name, words string) []byte {
	parts := [][]byte{text(1, name)}
	for word := range strings.FieldsSeq(words) {
		parts = append(parts, text(9, word))
	}
	return message(5, parts...)
}

func wordsTable(name, words string) []byte {
	var parts [][]byte
	for word := range strings.FieldsSeq(words) {
		parts = append(parts, text(6, word))
	}
	return initialiser(name, stringType, []int64{int64(len(parts))}, parts...)
}

// echoClassifier has its three features as its scores.
func echoClassifier(outputs string, classes []byte) []byte {
	return mlNode("LinearClassifier", "x", outputs, classes,
		floatsAttribute("coefficients", 1, 0, 0, 0, 1, 0, 0, 0, 1), floatsAttribute("intercepts", 0, 0, 0))
}

// A labelCase takes x, whose rows have their greatest elements at 2 and at 0, and gives y and z.
type labelCase struct {
	nodes [][]byte
	y, z  string // the elements, and then the labels
}

func labelCases() map[string]labelCase {
	const scores = "[1 1 2 3 1 0]"
	pets, numbers := wordsAttribute("classlabels_strings", "cat dog ant"), intAttribute("classlabels_ints", 5, -1, 7)
	argMax := node("ArgMax", "x", "best", intAttribute("axis", 1))
	return map[string]labelCase{
		"names and a map": {[][]byte{
			echoClassifier("label,scores", pets), node("Identity", "label", "same"),
			node("Cast", "same", "y", intAttribute("to", stringType)), mlNode("ZipMap", "scores", "z", pets),
		}, "[2 0] [cat dog ant]", scores + " [cat dog ant]"},
		"integers, which need no names": {[][]byte{
			echoClassifier("y,scores", numbers), mlNode("Normalizer", "scores", "z", textAttribute("norm", "L1")),
		}, "[7 5] []", "[0.25 0.25 0.5 0.75 0.25 0] [5 -1 7]"},
		"a map alone": {[][]byte{
			mlNode("ZipMap", "x", "y", intAttribute("classlabels_int64s", 3, 2, 1)), node("Cast", "y", "z", intAttribute("to", int64Type)),
		}, scores + " [3 2 1]", scores + " []"},
		"a table and an ArgMax": {[][]byte{
			wordsTable("table", "cat dog ant"), integers("flat", -1), argMax,
			mlNode("ArrayFeatureExtractor", "table,best", "picked"), node("Reshape", "picked,flat", "y"), node("Neg", "x", "z"),
		}, "[2 0] [cat dog ant]", "[-1 -1 -2 -3 -1 -0] [cat dog ant]"},
		"a constant with a name twice": {[][]byte{
			node("Constant", "", "table", wordsAttribute("value_strings", "cat dog cat")), argMax,
			node("Gather", "table,best", "y"), node("Identity", "x", "z"),
		}, "[0 0] [cat dog]", scores + " [cat dog cat]"},
		"a mapper after an ArgMax": {[][]byte{
			argMax, node("Identity", "x", "z"),
			mlNode("CategoryMapper", "best", "y", wordsAttribute("cats_strings", "a b c"), intAttribute("cats_int64s", 0, 1, 2)),
		}, "[2 0] [a b c]", scores + " [a b c]"},
		"encoders with defaults": {[][]byte{
			echoClassifier("label,scores", numbers),
			mlNode("LabelEncoder", "label", "y", intAttribute("keys_int64s", 7, 8), wordsAttribute("values_strings", "seven eight"),
				textAttribute("default_string", "other")),
			mlNode("LabelEncoder", "y", "z", wordsAttribute("classes_strings", "six five seven"), intAttribute("default_int64", -9)),
		}, "[0 2] [seven eight other]", "[2 -9] []"},
		"two vocabularies": {[][]byte{
			echoClassifier("one,scores", pets), echoClassifier("two,more", wordsAttribute("classlabels_strings", "bee cat ant")),
			node("Concat", "one,two", "y", intAttribute("axis", 0)), node("Equal", "one,two", "z"),
		}, "[2 0 2 3] [cat dog ant bee]", "[1 0] []"},
		"names as categories": {[][]byte{
			echoClassifier("label,scores", pets), mlNode("OneHotEncoder", "label", "y", wordsAttribute("cats_strings", "bee cat")),
			node("Transpose", "scores", "z"),
		}, "[0 0 0 1] []", "[1 3 1 1 2 0] []"},
	}
}

func (c labelCase) model() []byte {
	return model(append(c.nodes, input("x", float32Type, -1, 3), output("y"), output("z"))...)
}

func TestLabelsReachTheOutputs(t *testing.T) {
	x := []*tensor.Tensor{tensor.Of([]float32{1, 1, 2, 3, 1, 0}, 2, 3)}
	for name, c := range labelCases() {
		ports := mustImport(t, c.model()).Outputs
		for engineName, run := range engines {
			out, err := run(t.Context(), c.model(), nil, x)
			if err != nil {
				t.Fatalf("%s, %s: %v", name, engineName, err)
			}
			for i, want := range []string{c.y, c.z} {
				if got := fmt.Sprint(ir.ToFloat64(out[i]), ports[i].Labels); got != want {
					t.Errorf("%s, %s: %s is %s, want %s", name, engineName, ports[i].Name, got, want)
				}
			}
		}
	}
}

func TestWhatNeedsRealStringsIsRefusedWithARemedy(t *testing.T) {
	mapInput := message(11, text(1, "x"), message(2, message(5, number(1, stringType))))
	branch := func(name string) []byte { return graphAttribute(name, node("Identity", "table", "v"), output("v")) }
	table := wordsTable("table", "a b")
	for want, parts := range map[string][][]byte{
		"turn text and categories into numbers": {input("x", stringType, 1), mlNode("OneHotEncoder", "x", "y")},
		`DictVectorizer (node "y"): maps are`:   {mapInput, mlNode("DictVectorizer", "x", "y")},
		`input (node "x"): maps are`:            {mapInput, node("Identity", "x", "y")},
		"only as class labels":                  {table, node("Cast", "table", "y", intAttribute("to", int64Type))},
		"outside branches":                      {table, input("x", boolType), node("If", "x", "y", branch("then_branch"), branch("else_branch"))},
	} {
		_, err := onnx.Import(ir.Load{}, model(append(parts, output("y"))...), nil, ir.Limits{})
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnUnknownCategoryCanFailTheRun(t *testing.T) {
	data := model(input("x", int64Type, -1), output("y"),
		mlNode("OneHotEncoder", "x", "y", intAttribute("cats_int64s", 4, 2), intAttribute("zeros", 0)))
	for name, run := range engines {
		_, err := run(t.Context(), data, nil, []*tensor.Tensor{tensor.Of([]int64{2, 3}, 2)})
		if err == nil || !strings.Contains(err.Error(), "not one of the categories") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAClassifiersOutputsAreDescribedAsTensors(t *testing.T) {
	names := message(12, text(1, "y"), message(2, message(1, number(1, stringType), message(2, message(1)))))
	maps := message(12, text(1, "z"), message(2, message(4, message(1, message(5, number(1, stringType))))))
	data := model(append(labelCases()["names and a map"].nodes, input("x", float32Type, -1, 3), names, maps)...)
	summary, err := onnxfile.Describe(data, ir.Limits{})
	same := func(a, b ir.Port) bool { return a.Type == b.Type && slices.Equal(a.Shape, b.Shape) }
	if want := mustImport(t, data).Outputs; err != nil || !slices.EqualFunc(summary.Outputs, want, same) {
		t.Errorf("got %+v, want %+v: %v", summary.Outputs, want, err)
	}
}
