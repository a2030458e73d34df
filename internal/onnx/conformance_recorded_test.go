package onnx_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/anylane/anylane/internal/ir"
)

// recordedCases returns the cases that the scripts in testdata made with ONNX Runtime.
func recordedCases(t testing.TB) []testCase {
	t.Helper()
	return slices.Concat(archived(t, "cases.tar.gz"), archived(t, "quantised.tar.gz"), archived(t, "decoders.tar.gz"),
		archived(t, "classical.tar.gz"), archived(t, "formats.tar.gz"))
}

func archived(t testing.TB, file string) (cases []testCase) {
	t.Helper()
	unzipped, err := gzip.NewReader(bytes.NewReader(read(t, filepath.Join("testdata", file))))
	if err != nil {
		t.Fatal(err)
	}
	folders := map[string]fstest.MapFS{}
	var names []string
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		file := &fstest.MapFile{}
		if err == nil {
			file.Data, err = io.ReadAll(archive)
		}
		if err != nil {
			t.Fatal(err)
		}
		name, _, _ := strings.Cut(header.Name, "/")
		if folders[name] == nil {
			folders[name], names = fstest.MapFS{}, append(names, name)
		}
		folders[name][header.Name] = file
	}
	for _, name := range names {
		cases = append(cases, readCase(t, folders[name], name))
	}
	return cases
}

// rounds matches the cases in which a result is quantised after other arithmetic.
var rounds = regexp.MustCompile("QLinear|QGemm|QDQ")

func TestAgreesWithONNXRuntime(t *testing.T) {
	for _, c := range recordedCases(t) {
		tol := tolerance{1e-4, 2e-5}
		if ir.Is8Bit(decode(t, c.sets[0].outputs)[0].Type()) && rounds.MatchString(c.name) {
			tol = tolerance{absolute: 1} // one quantum
		} else if strings.Contains(c.name, "DynamicQuantizeLSTM") {
			tol = tolerance{absolute: 0.02} // ONNX Runtime also rounds the activations, to 1/128 or 1/64
		} else if strings.HasPrefix(c.name, "CastTo") || strings.HasPrefix(c.name, "CastFrom") {
			tol = tolerance{}
		}
		c.check(t, tol, true)
	}
}

func TestAgreesWithONNXsReferenceEvaluator(t *testing.T) {
	for _, c := range archived(t, "reference.tar.gz") {
		tol := tolerance{1e-5, 1e-6}
		if strings.HasPrefix(c.name, "DequantizePacked") {
			tol = tolerance{} // its arithmetic is specified to the bit
		}
		c.check(t, tol, true)
	}
}

// An LSTM that kept its state in float32 would not be within this tolerance.
func TestDynamicLSTMRoundsAsONNXRuntimeDoes(t *testing.T) {
	for _, c := range archived(t, "dynamic_lstm.tar.gz") {
		if err := c.run(t, compiled, variants["constant parameters"], tolerance{absolute: 1e-5}); err != nil {
			t.Errorf("%s: %v", c.name, err)
		}
	}
}
