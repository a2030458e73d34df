// Package need finds what tests need from outside the repository: drivers, programs and reference data.
//
// A test that lacks one of them skips with a message that says how to get it. With ANYLANE_TEST_REQUIRE set, as the
// CI scripts do, it fails instead.
package need

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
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

// Program returns the path of a program that the named Debian package installs.
func Program(t testing.TB, name, debianPackage string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name, "apt-get install "+debianPackage)
	}
	return path
}

// Root returns the top folder of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Shared returns a path in the folder of reference models and photos, which are not ours to commit.
func Shared(t testing.TB, elements ...string) string {
	t.Helper()
	folder := setting("ANYLANE_TEST_SHARED", filepath.Join(Root(), "..", "shared"))
	return first(t, "the reference models and photos",
		"put them in ../shared or set ANYLANE_TEST_SHARED (docs/testing.md)",
		filepath.Join(append([]string{folder}, elements...)...))
}

// Tool returns a path in the folder that .ci/install fills.
func Tool(t testing.TB, elements ...string) string {
	t.Helper()
	folder := setting("ANYLANE_TEST_TOOLS", "/opt/anylane-tools")
	return first(t, filepath.Join(elements...), "run .ci/install, or set ANYLANE_TEST_TOOLS (docs/testing.md)",
		filepath.Join(append([]string{folder}, elements...)...))
}

// Intel returns the library of Intel's OpenCL runtime for CPUs.
func Intel(t testing.TB) string {
	t.Helper()
	return Tool(t, "intel", "lib", "intel-ocl-cpu", "libintelocl.so")
}

// PoCL returns the library of the Portable Computing Language runtime.
func PoCL(t testing.TB) string {
	t.Helper()
	return first(t, "PoCL", "apt-get install pocl-opencl-icd", "/usr/lib/*/libpocl.so.2")
}

// Oclgrind returns the library of the simulator that checks kernels' memory accesses.
func Oclgrind(t testing.TB) string {
	t.Helper()
	return first(t, "Oclgrind", "apt-get install oclgrind", "/usr/lib/oclgrind/liboclgrind-rt.so")
}

// OpenCLHeader returns the path of one of Khronos's C headers.
func OpenCLHeader(t testing.TB, name string) string {
	t.Helper()
	return first(t, "the OpenCL headers", "apt-get install opencl-headers", "/usr/include/CL/"+name)
}

func setting(name, fallback string) string {
	if value := os.Getenv(name); value != "" {
		return value
	}
	return fallback
}

func first(t testing.TB, what, remedy, pattern string) string {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		Missing(t, what, remedy)
	}
	return paths[0]
}
