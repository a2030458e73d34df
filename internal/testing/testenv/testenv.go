// Package testenv finds what tests need from outside the repository: drivers, programs and reference data.
//
// A test that lacks one of them, or a part of one, skips with a message that says how to get it. With
// ANYLANE_TEST_REQUIRE set, as the CI scripts do, it fails instead.
package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// Missing skips the test, or fails it when everything is required.
func Missing(t testing.TB, what, remedy string) {
	t.Helper()
	if os.Getenv("ANYLANE_TEST_REQUIRE") != "" {
		t.Fatalf("%s is required: %s", what, remedy)
	}
	t.Skipf("needs %s: %s", what, remedy)
}

// root is found before any test can change the working folder.
var root = findModule()

// Root returns the top folder of the repository.
func Root() string { return root }

// findModule returns the nearest folder with a go.mod, from the working folder up.
func findModule() string {
	folder, _ := os.Getwd()
	for folder != filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, "go.mod")); err == nil {
			break
		}
		folder = filepath.Dir(folder)
	}
	return folder
}

// Shared returns a path in the folder of reference models and photos, which are not ours to commit.
func Shared(t testing.TB, elements ...string) string {
	t.Helper()
	folder := setting("ANYLANE_TEST_SHARED", filepath.Join(Root(), "..", "shared"))
	return firstMatch(t, "the reference models and photos",
		"put them in ../shared or set ANYLANE_TEST_SHARED (docs/testing.md)",
		filepath.Join(append([]string{folder}, elements...)...))
}

// Tool returns a path in the folder that .ci/install fills.
func Tool(t testing.TB, elements ...string) string {
	t.Helper()
	folder := setting("ANYLANE_TEST_TOOLS", "/opt/anylane-tools")
	return firstMatch(t, filepath.Join(elements...), "run .ci/install, or set ANYLANE_TEST_TOOLS (docs/testing.md)",
		filepath.Join(append([]string{folder}, elements...)...))
}

// Intel returns the library of Intel's OpenCL runtime for CPUs.
func Intel(t testing.TB) string {
	t.Helper()
	return loadable(t, Tool(t, "intel", "lib", "intel-ocl-cpu", "libintelocl.so"), "run .ci/install")
}

// PoCL returns the library of the Portable Computing Language runtime.
func PoCL(t testing.TB) string {
	t.Helper()
	const remedy = "apt-get install pocl-opencl-icd"
	firstMatch(t, "PoCL's library of built-in functions", remedy, "/usr/share/pocl/kernel-*.bc")
	return loadable(t, firstMatch(t, "PoCL", remedy, "/usr/lib/*/libpocl.so.2"), remedy)
}

// Oclgrind returns the library of the simulator that checks kernels' memory accesses.
func Oclgrind(t testing.TB) string {
	t.Helper()
	const remedy = "apt-get install oclgrind"
	return loadable(t, firstMatch(t, "Oclgrind", remedy, "/usr/lib/oclgrind/liboclgrind-rt.so"), remedy)
}

// OpenCLHeader returns the path of one of Khronos's C headers.
func OpenCLHeader(t testing.TB, name string) string {
	t.Helper()
	return firstMatch(t, "the OpenCL headers", "apt-get install opencl-headers", "/usr/include/CL/"+name)
}

func setting(name, fallback string) string {
	if value := os.Getenv(name); value != "" {
		return value
	}
	return fallback
}

func firstMatch(t testing.TB, what, remedy, pattern string) string {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil { // a link may have outlived its target
			return path
		}
	}
	Missing(t, what, remedy)
	return ""
}
