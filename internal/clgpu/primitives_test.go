package clgpu

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/tensor"
)

// The reasons for which a primitive has no kernel.
const (
	sizeDependsOnData = "the size of its result depends on the data"
	drawnOnTheCPU     = "the host draws random numbers, which is no fallback"
	usuallyFolded     = "it is folded at load, unless its sizes are inputs or it is very large"
	optional          = "a pass makes it only for a device that accepts it, or else rewrites it as others"
	inThePlanner      = "the planner keeps sequences and the values of loops on the host, which is no fallback"
)

// withoutKernels are the primitives that never run on a GPU. The manual lists those that users can meet.
var withoutKernels = map[string]string{
	"Unique": sizeDependsOnData, "NonZero": sizeDependsOnData, "NonMaxSuppression": sizeDependsOnData,
	"Random":         drawnOnTheCPU,
	"Triangles":      usuallyFolded,
	"CodebookMatMul": optional, "WindowedDFT": optional, "OverlapAdd": optional, "QuantisedMean": optional,
	"SequenceConstruct": inThePlanner, "SequenceInsert": inThePlanner, "SequenceErase": inThePlanner, "SequenceAt": inThePlanner,
	"SequenceLength": inThePlanner, "SplitToSequence": inThePlanner, "ConcatFromSequence": inThePlanner, "Splice": inThePlanner,
}

// typesWithMethod returns the types of package ops that have a method.
func typesWithMethod(t *testing.T, method string) (names []string) {
	files, err := filepath.Glob(filepath.Join(testenv.Root(), "internal", "ir", "ops", "*.go"))
	check(t, err)
	for _, path := range files {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		check(t, err)
		for _, declaration := range file.Decls {
			if f, ok := declaration.(*ast.FuncDecl); ok && f.Recv != nil && f.Name.Name == method {
				names = append(names, fmt.Sprint(f.Recv.List[0].Type))
			}
		}
	}
	return names
}

// Package plan does the views, concatenations and pads. Any other primitive must be in a path, which TestPaths runs with no
// fallback.
func TestEveryPrimitiveHasAKernelOrAReason(t *testing.T) {
	taken := append(typesWithMethod(t, "View"), "Flatten", "Squeeze", "Unsqueeze", "Concat", "Pad")
	for _, build := range paths {
		s := newTestGraph()
		build(s)
		for _, n := range s.Graph.Nodes {
			if typ := reflect.TypeOf(n.Op); strings.HasSuffix(typ.PkgPath(), "/ops") {
				taken = append(taken, typ.Name())
			}
		}
	}

	primitives, dataDependent := typesWithMethod(t, "Infer"), typesWithMethod(t, "DataDependent")
	for _, name := range primitives {
		reason, excused := withoutKernels[name]
		switch {
		case excused == slices.Contains(taken, name):
			t.Errorf("%s must be either in a path or in withoutKernels", name)
		case reason == sizeDependsOnData && !slices.Contains(dataDependent, name):
			t.Errorf("the size of %s does not depend on its data", name)
		}
	}
	for name := range withoutKernels {
		if !slices.Contains(primitives, name) {
			t.Errorf("there is no primitive %s", name)
		}
	}
}

func TestRandomNumbersAreNoReasonToRefuse(t *testing.T) {
	s := newTestGraph()
	x := s.In(3, 5)
	s.Out(s.Map(ir.Add, x, s.Add(ops.Random{Normal: true, Seeded: true, Seed: 3}, s.Add(ir.ShapeOf{}, x))))
	model := s.compile(t, newDriver(t, mainDevice(t), sharedCache()))
	s.run(t, model)
	if fallbacks := model.Fallbacks(); len(fallbacks) > 0 {
		t.Errorf("the fallbacks are %v", fallbacks)
	}
}

func TestRefusalsGiveTheirReason(t *testing.T) {
	d := newDriver(t, mainDevice(t), sharedCache())
	for reason, build := range map[string]func(s *testGraph) *ir.Value{
		sizeDependsOnData: func(s *testGraph) *ir.Value { return s.Add(ops.NonZero{}, s.In(3)) },
		"float64": func(s *testGraph) *ir.Value {
			return s.Add(ops.Determinant{}, s.InputOf(s.RandomTensor(tensor.Float64, 2, 2)))
		},
		"interpolating int32": func(s *testGraph) *ir.Value {
			return s.Add(ops.Resize{Interpolation: ops.Linear}, s.integers(tensor.Int32, 3), nil, nil, ir.Ints(5))
		},
	} {
		s := newTestGraph()
		s.Out(build(s))
		_, err := s.tryCompile(d, backend.F32)
		says(t, err, errors.ErrUnsupported, reason)
	}
}
