package onnx_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// treeLists are the attributes of a tree operator, all as integers.
type treeLists map[string][]int64

var nodeModes = []string{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "LEAF", "OTHER"}

const (
	equalMode, leafMode = 4, 6
	notANumber          = -1 // in a list that becomes floats
)

// regressorLists has two trees. The first has three leaves, and the second is one.
func regressorLists() treeLists {
	return treeLists{
		"nodes_treeids": {0, 0, 0, 0, 0, 1}, "nodes_nodeids": {0, 1, 2, 3, 4, 0}, "nodes_featureids": {0, 1, 0, 0, 0, 0},
		"nodes_modes": {0, equalMode, leafMode, leafMode, leafMode, leafMode}, "nodes_values": {1, 2, 0, 0, 0, 0},
		"nodes_truenodeids": {1, 3, 0, 0, 0, 0}, "nodes_falsenodeids": {2, 4, 0, 0, 0, 0}, "n_targets": {2},
		"target_treeids": {0, 0, 0, 1}, "target_nodeids": {2, 3, 4, 0}, "target_ids": {0, 1, 0, 1}, "target_weights": {1, 2, 4, 8},
		"nodes_missing_value_tracks_true": {0, 1, 0, 0, 0, 0}, "base_values": {3, 5},
	}
}

// ensembleLists is for the second spelling.
func ensembleLists() treeLists {
	return treeLists{
		"tree_roots": {0, 1}, "nodes_featureids": {0, 1}, "nodes_modes": {0, 6}, "nodes_splits": {1, 0},
		"nodes_truenodeids": {1, 0}, "nodes_trueleafs": {0, 1}, "nodes_falsenodeids": {1, 2}, "nodes_falseleafs": {1, 1},
		"membership_values": {2, 0, notANumber}, "leaf_targetids": {0, 1, 0}, "leaf_weights": {1, 2, 4}, "n_targets": {2},
		"nodes_missing_value_tracks_true": {0, 1}, "aggregate_function": {1},
	}
}

func (l treeLists) with(name string, values ...int64) treeLists {
	l[name] = values
	return l
}

// model takes x [?, 2]. As a classifier it has a class for each target.
func (l treeLists) model(kind string) []byte {
	var attributes [][]byte
	for _, name := range slices.Sorted(maps.Keys(l)) {
		attributes = append(attributes, treeAttribute(kind, name, l[name]))
	}
	outputs := "y"
	if kind == "TreeEnsembleClassifier" {
		outputs = "label,y"
	}
	return model(input("x", float32Type, -1, 2), mlNode(kind, "x", outputs, attributes...), output("y"))
}

func treeAttribute(kind, name string, list []int64) []byte {
	if kind == "TreeEnsembleClassifier" {
		name = strings.Replace(name, "target_", "class_", 1)
	}
	switch {
	case name == "n_targets" && kind == "TreeEnsembleClassifier":
		return intAttribute("classlabels_int64s", make([]int64, max(0, slices.Max(append(list, 0))))...)
	case name == "nodes_modes" && kind != "TreeEnsemble":
		var words []string
		for _, mode := range list {
			words = append(words, nodeModes[mode&7])
		}
		return wordsAttribute(name, strings.Join(words, " "))
	case strings.HasSuffix(name, "_values") || strings.HasSuffix(name, "_weights") || name == "nodes_splits":
		values := make([]float32, len(list))
		for i, v := range list {
			values[i] = float32(v)
			if v == notANumber {
				values[i] = float32(math.NaN())
			}
		}
		return floatsAttribute(name, values...)
	}
	return intAttribute(name, list...)
}

// treeRows has every pair of a few values.
func treeRows() []*tensor.Tensor {
	values := []float32{0, 1, 1.5, 2, 3, float32(math.NaN())}
	var rows []float32
	for i := range len(values) * len(values) {
		rows = append(rows, values[i/len(values)], values[i%len(values)])
	}
	return []*tensor.Tensor{tensor.Of(rows, len(rows)/2, 2)}
}

func TestDamagedTreesNameTheCause(t *testing.T) {
	for kind, cases := range map[string]map[string]treeLists{
		"TreeEnsembleRegressor": {
			"cycle":                                 regressorLists().with("nodes_falsenodeids", 2, 0, 0, 0, 0, 0),
			"node 1 of tree 0 leads to nodes 9 and": regressorLists().with("nodes_truenodeids", 1, 9, 0, 0, 0, 0),
			"two nodes with the ID 3":               regressorLists().with("nodes_nodeids", 0, 1, 2, 3, 3, 0),
			"has 2 features, but a tree tests":      regressorLists().with("nodes_featureids", 0, 2, 0, 0, 0, 0),
			"tests feature -1":                      regressorLists().with("nodes_featureids", 0, -1, 0, 0, 0, 0),
			"tests feature 4294967296":              regressorLists().with("nodes_featureids", 0, 1<<32, 0, 0, 0, 0),
			"from 5 to 6 elements":                  regressorLists().with("nodes_values", 0, 0, 0, 0, 0),
			"node 5 of tree 0, which does not":      regressorLists().with("target_nodeids", 2, 3, 5, 0),
			"class 2, expected 0 to 1":              regressorLists().with("target_ids", 0, 2, 0, 0),
			"3 base values":                         regressorLists().with("base_values", 0, 2, 0),
			`mode "OTHER" is not supported`:         regressorLists().with("nodes_modes", 7, 0, 6, 6, 6, 6),
			"no trees":                              {},
		},
		"TreeEnsemble": {
			"cycle":                  ensembleLists().with("nodes_truenodeids", 0, 0),
			"node 2, but only 2":     ensembleLists().with("tree_roots", 2),
			"leaf 3, but only 3":     ensembleLists().with("nodes_falsenodeids", 1, 3),
			"fewer sets":             ensembleLists().with("nodes_modes", 6, 6),
			"mode 7 is not":          ensembleLists().with("nodes_modes", 7, 6),
			"aggregate_function 4 w": ensembleLists().with("aggregate_function", 4),
		},
	} {
		for want, lists := range cases {
			_, err := interpreted(t.Context(), lists.model(kind), nil, treeRows())
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), kind) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
}

// chainLists is one tree whose splits all have the same leaf on their true side. Split i compares with i.
func chainLists(splits int, mode int64) treeLists {
	l := treeLists{"target_treeids": {0, 0}, "target_ids": {0, 0}, "target_weights": {5, 7}}
	for i := range int64(splits + 2) {
		if i == int64(splits) {
			mode = leafMode
		}
		for name, v := range map[string]int64{
			"treeids": 0, "nodeids": i, "featureids": 0, "modes": mode, "values": i,
			"truenodeids": int64(splits + 1), "falsenodeids": i + 1,
		} {
			l["nodes_"+name] = append(l["nodes_"+name], v)
		}
	}
	return l.with("target_nodeids", int64(splits), int64(splits+1))
}

func TestATreeMayBeAsDeepAsItIsLarge(t *testing.T) {
	const splits = 50_000
	x := []*tensor.Tensor{tensor.Of([]float32{splits - 1, 0, splits, 0}, 2, 2)}
	for mode, wantSplits := range map[int64]int{0: splits, equalMode: 1} {
		data := chainLists(splits, mode).model("TreeEnsembleRegressor")
		if f := mustImport(t, data).Graph.Nodes[0].Op.(ops.TreeEnsemble).Forest; len(f.Splits) != wantSplits {
			t.Errorf("%s: got %d splits, want %d", nodeModes[mode], len(f.Splits), wantSplits)
		}
		out, err := compiled(t.Context(), data, nil, x)
		if err != nil || fmt.Sprint(ir.ToFloat64(out[0])) != "[7 5]" {
			t.Errorf("%s: got %v: %v", nodeModes[mode], out, err)
		}
	}
}

// FuzzTrees edits the lists of sound trees, three bytes to an edit, so that most files get past the wire format. Whatever
// is accepted must give the same answers on the CPU as in package ref.
func FuzzTrees(f *testing.F) {
	kinds := []string{"TreeEnsembleRegressor", "TreeEnsembleClassifier", "TreeEnsemble"}
	for kind := range uint8(len(kinds)) {
		f.Add(kind, []byte{})
		f.Add(kind, []byte{2, 1, 3, 3, 0, equalMode, 9, 200, 2})
	}
	f.Fuzz(func(t *testing.T, which uint8, edits []byte) {
		kind := kinds[int(which)%len(kinds)]
		lists := regressorLists()
		if kind == "TreeEnsemble" {
			lists = ensembleLists()
		}
		names := slices.Sorted(maps.Keys(lists))
		for ; len(edits) >= 3; edits = edits[3:] {
			lists.edit(names[int(edits[0])%len(names)], int(edits[1]), int64(int8(edits[2])))
		}

		data := lists.model(kind)
		importAndRun(t, data)
		want, refused := interpreted(t.Context(), data, nil, treeRows())
		got, err := compiled(t.Context(), data, nil, treeRows())
		if err == nil && refused == nil {
			err = tolerance{1e-5, 1e-5}.compare(got, want)
		}
		if (err == nil) != (refused == nil) {
			t.Fatalf("%v gives %v, and in package ref %v", lists, err, refused)
		}
	})
}

// edit changes an element of a list. A high position drops one, or else copies one in all the lists of the same family.
func (l treeLists) edit(name string, position int, value int64) {
	const copies, drops = 192, 250
	list := l[name]
	family, _, _ := strings.Cut(name, "_")
	switch {
	case len(list) == 0:
	case position >= drops:
		l[name] = list[1:]
	case position >= copies:
		for other, list := range l {
			if strings.HasPrefix(other, family+"_") && len(list) > 0 {
				l[other] = append(list, list[position%len(list)])
			}
		}
		l[name][len(list)] = value
	default:
		list[position%len(list)] = value
	}
}
