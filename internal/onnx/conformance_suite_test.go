package onnx_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/onnx"
	"github.com/anylane/anylane/internal/testing/golden"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/tensor"
)

const nodeCases, otherCases = 2228, 140

// suiteTolerance applies to each case that does not state its own.
var suiteTolerance = tolerance{1e-3, 1e-7}

// bfloat16Tolerance is the relative tolerance that ONNX's own runner gives every result in bfloat16: two steps.
const bfloat16Tolerance = 0x1p-6

// An exception is a case that runs but does not match at the suite's tolerance. It must match at its own.
type exception struct {
	tolerance
	// Without a reason, the compiled model passes. Only the plain engine and constant folding do not, because they round
	// every step to float16.
	reason string
}

const oneDraw = "random: the suite holds one draw of NumPy's generator"

const lostInTheSum = "differs: this expansion adds 1 to a number too small for its type, " +
	"as it does in ONNX's reference evaluator"

// exceptions has a pattern of cases for each. Where the suite is said to err, ONNX Runtime gives our answer too.
var exceptions = map[string]exception{
	"node/test_bernoulli*":             {shapesOnly, oneDraw},
	"node/test_training_dropout":       {shapesOnly, oneDraw},
	"node/test_training_dropout_[dm]*": {shapesOnly, oneDraw},
	"node/test_dft_inverse*": {tolerance{1e-3, 1e-6},
		"differs: the suite holds float32 noise of 2e-7 where the answer is 0"},
	"node/test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": {shapesOnly,
		"differs: the suite counts a window's overhang as padding, where PyTorch and ONNX Runtime do not"},
	"node/test_logsoftmax_small_log_probability_float[36][24]_*_expanded":       {suiteTolerance, lostInTheSum},
	"node/test_logsoftmax_small_log_probability_float[36][24]_*_expanded_ver18": {suiteTolerance, lostInTheSum},
	"node/test_logsoftmax_small_log_probability_float16_*_expanded":             {tolerance{1e-3, 1e-4}, ""},
	"node/test_logsoftmax_small_log_probability_float16_*_expanded_ver18":       {tolerance{1e-3, 1e-4}, ""},
	"node/test_attention_4d_causal_fp16_expanded":                               {tolerance{2e-3, 1e-7}, ""},
}

// suiteCases returns the cases of ONNX 1.24.0, and those from PyTorch that ONNX shipped up to 1.20.
func suiteCases(t *testing.T) (cases []testCase) {
	t.Helper()
	for root, groups := range map[string][]string{
		testenv.Tool(t, "onnx-1.24.0"): {"node", "simple"},
		testenv.Tool(t, "onnx", "lib", "python3*", "site-packages", "onnx", "backend", "test", "data"): {"pytorch-*"},
	} {
		suite := os.DirFS(root)
		for _, group := range groups {
			names, _ := fs.Glob(suite, group+"/test_*")
			for _, name := range names {
				cases = append(cases, readCase(t, suite, name))
			}
		}
	}
	if len(cases) != nodeCases+otherCases {
		t.Fatalf("found %d cases, expected %d: run .ci/install on an empty folder", len(cases), nodeCases+otherCases)
	}
	slices.SortFunc(cases, func(a, b testCase) int { return strings.Compare(a.name, b.name) })
	return cases
}

// statedTolerance returns the one that the suite gives a case.
func (c testCase) statedTolerance(t *testing.T) tolerance {
	stated := struct{ Rtol, Atol float64 }{suiteTolerance.relative, suiteTolerance.absolute}
	if data, err := fs.ReadFile(c.folder, "data.json"); !errors.Is(err, fs.ErrNotExist) {
		if err := cmp.Or(err, json.Unmarshal(data, &stated)); err != nil {
			t.Fatal(err)
		}
	}
	if decode(t, c.sets[0].outputs[:1])[0].Type() == tensor.BFloat16 {
		stated.Rtol = max(stated.Rtol, bfloat16Tolerance)
	}
	return tolerance{stated.Rtol, stated.Atol}
}

// TestSuite runs ONNX's own cases. Each passes, is refused as unsupported, or is one of the exceptions.
func TestSuite(t *testing.T) {
	var list strings.Builder
	for i, c := range suiteCases(t) {
		reason := c.refusal(t)
		if reason == "" {
			// Every case runs as declared, and a fixed third of them in each other variant.
			reason = c.conform(t, i%3 == 0 || os.Getenv("ANYLANE_TEST_FULL") != "")
		}
		if reason != "" {
			fmt.Fprintf(&list, "%s\t%s\n", c.name, reason)
		}
	}
	golden.Check(t, filepath.Join("testdata", "not_passing.tsv"), list.String())
}

// conform checks a case that is supported, and returns the reason of its exception, or "".
func (c testCase) conform(t *testing.T, varied bool) string {
	stated := c.statedTolerance(t)
	for pattern, allowed := range exceptions {
		if matches, _ := path.Match(pattern, c.name); !matches {
			continue
		}
		c.check(t, allowed.tolerance, varied)
		if !strings.HasPrefix(allowed.reason, "random") && c.run(t, interpreted, asDeclared, stated) == nil {
			t.Errorf("%s passes, so remove its exception", c.name)
		}
		if err := c.run(t, compiled, asDeclared, stated); err != nil && allowed.reason == "" {
			t.Errorf("%s, compiled: %v", c.name, err)
		}
		return allowed.reason
	}
	c.check(t, stated, varied)
	return ""
}

// refusal returns why a case is not supported, or "".
func (c testCase) refusal(t *testing.T) string {
	_, err := onnx.Import(ir.Load{}, c.model, c.folder, ir.Limits{})
	if unsupported, ok := errors.AsType[*ir.UnsupportedError](err); ok {
		return "refused: " + unsupported.Nodes[0].Operator + ": " + unsupported.Nodes[0].Reason
	}
	if err = c.run(t, interpreted, asDeclared, shapesOnly); errors.Is(err, errors.ErrUnsupported) {
		return "refused in the run" + err.Error()[strings.LastIndex(err.Error(), ": "):]
	}
	return ""
}
