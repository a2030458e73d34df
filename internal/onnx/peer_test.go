package onnx_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

// peerCases returns the cases that testdata/generate.py made with ONNX Runtime.
func peerCases(t testing.TB) (cases []testCase) {
	t.Helper()
	unzipped, err := gzip.NewReader(bytes.NewReader(read(t, filepath.Join("testdata", "cases.tar.gz"))))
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

func TestAgreesWithONNXRuntime(t *testing.T) {
	for _, c := range peerCases(t) {
		tol := tolerance{1e-4, 2e-5}
		if strings.Contains(c.name, "QLinear") || c.name == "com.microsoft.QGemm_1" {
			tol = tolerance{absolute: 1} // one quantum
		}
		c.check(t, tol, true)
	}
}
