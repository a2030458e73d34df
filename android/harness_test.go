//go:build linux && amd64

// Package android_test checks the C library, the Java binding and the archive from outside, as their users meet them.
package android_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/internal/testing/testenv"
)

const header = "-I../cmd/libanylane"

func full() bool { return os.Getenv("ANYLANE_TEST_FULL") != "" }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run runs a command, after any words such as NAME=VALUE, and returns what it printed.
func run(t *testing.T, words ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), "env", words...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(words, " "), err, output)
	}
	return string(output)
}

func says(t *testing.T, output string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(output, phrase) {
			t.Errorf("expected %q in:\n%s", phrase, output)
		}
	}
}

func inJDK(t *testing.T, name string) string { return filepath.Join(testenv.JDK(t), name) }

func jniHeaders(t *testing.T) []string {
	return []string{"-I" + inJDK(t, "include"), "-I" + inJDK(t, "include/linux")}
}

// clientArguments returns those of testdata/client.c, having written a reference model's tensors to a folder.
func clientArguments(t *testing.T, name, device string, threads int) []string {
	c, folder := suite.ReadCase(t, name), t.TempDir()
	g, err := anylane.Read(c.Path)
	check(t, err)
	inputs, outputs := anylane.Ports(g)
	maps.Copy(c.Expected, c.Inputs)
	for i, port := range slices.Concat(inputs, outputs) {
		check(t, os.WriteFile(filepath.Join(folder, fmt.Sprint(i)), c.Expected[port.Name].Bytes(), 0o644))
	}
	return []string{c.Path, folder, device, fmt.Sprint(threads)}
}
