package onnx_test

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/golden"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/need"
	"github.com/anylane/anylane/internal/onnx"
)

const nodeCases, otherCases = 1653, 140

var suiteTolerance = tolerance{1e-3, 1e-7}

// An exception is a case that runs but does not match at the suite's tolerance. It must match at its own.
type exception struct {
	tolerance
	reason string
}

// exceptions has a pattern of cases for each. Where the suite is said to err, ONNX Runtime gives our answer too.
var exceptions = map[string]exception{
	"node/test_bernoulli*": {shapesOnly, "random: the suite holds one draw of NumPy's generator"},
	"node/test_dft_inverse*": {tolerance{1e-3, 1e-6},
		"differs: the suite holds float32 noise of 2e-7 where the answer is 0"},
	"node/test_l2normalization_axis_0": {shapesOnly,
		"differs: a vector of zeros stays zero, as specified; the suite has NaN"},
	"node/test_maxunpool_export_with_output_shape": {shapesOnly,
		"differs: the indices count places in output_shape; the suite counts them in a smaller shape and pads"},
	"node/test_qlinearmatmul_?D_int8_*": {shapesOnly,
		"differs: the result saturates, as specified; the suite's wraps round"},
	"node/test_resize_downsample_scales_*_align_corners": {shapesOnly,
		"differs: the corners align, as specified; the suite divides by the length before it is rounded down"},
}

// TestSuite runs the cases of ONNX 1.20.0. Each passes, is refused as unsupported, or is one of the exceptions.
func TestSuite(t *testing.T) {
	root := need.Tool(t, "onnx", "lib", "python3*", "site-packages", "onnx", "backend", "test", "data")
	suite := os.DirFS(root)
	var cases []string
	for _, group := range []string{"node", "pytorch-converted", "pytorch-operator", "simple"} {
		found, _ := fs.Glob(suite, group+"/test_*")
		cases = append(cases, found...)
	}
	if len(cases) != nodeCases+otherCases {
		t.Fatalf("found %d cases in %s, which is not ONNX 1.20.0's suite", len(cases), root)
	}
	var list strings.Builder
	for i, name := range cases {
		var allowed exception
		for pattern, e := range exceptions {
			if matches, _ := path.Match(pattern, name); matches {
				allowed = e
			}
		}
		c := readCase(t, suite, name)
		reason := c.refusal(t)
		if reason == "" {
			// Every case runs as declared, and a fixed third of them in each other variant.
			c.check(t, cmp.Or(allowed.tolerance, suiteTolerance), i%3 == 0 || os.Getenv("ANYLANE_TEST_FULL") != "")
			reason = allowed.reason
			if strings.HasPrefix(reason, "differs") && c.run(t, plainly, asDeclared, suiteTolerance) == nil {
				t.Errorf("%s passes, so remove its exception", name)
			}
		}
		if reason != "" {
			fmt.Fprintf(&list, "%s\t%s\n", name, reason)
		}
	}
	golden.Check(t, filepath.Join("testdata", "not_passing.tsv"), list.String())
}

// refusal returns why a case is not supported, or "".
func (c testCase) refusal(t *testing.T) string {
	_, err := onnx.Import(ir.Load{}, c.model, c.folder, ir.Limits{})
	if unsupported, ok := errors.AsType[*ir.UnsupportedError](err); ok {
		return "refused: " + unsupported.Nodes[0].Operator + ": " + unsupported.Nodes[0].Reason
	}
	if err = c.run(t, plainly, asDeclared, shapesOnly); errors.Is(err, errors.ErrUnsupported) {
		return "refused in the run" + err.Error()[strings.LastIndex(err.Error(), ": "):]
	}
	return ""
}
