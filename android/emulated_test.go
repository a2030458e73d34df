//go:build linux && amd64

package android_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/testing/testenv"
)

// These tests run Android's builds under qemu, on glibc and not Bionic.

// emulate returns the start of a command that runs under qemu, with Oclgrind as its driver.
func emulate(t *testing.T, a abi) []string {
	root, libc := testenv.Tool(t, "root-"+a.goarch), filepath.Join(t.TempDir(), "libc.so")
	driver := testenv.Tool(t, "root-"+a.goarch, "usr/lib/oclgrind/liboclgrind-rt.so")
	run(t, testenv.Compiler(t, a.compiler), "-shared", "-fPIC", "-Wl,-soname,libc.so", "-o", libc, "testdata/libc.c")
	headers, _ := filepath.Glob(root + "/usr/lib/*/oclgrind/*")
	return []string{
		"ANYLANE_OPENCL=" + driver, "ANYLANE_CACHE=" + t.TempDir(),
		"OCLGRIND_PCH_DIR=" + strings.Join(headers, ""),
		testenv.Program(t, a.emulator, "qemu-user"), "-L", root, "-E", "LD_PRELOAD=" + libc,
	}
}

// runEmulated runs the C client against the library in a folder.
func runEmulated(t *testing.T, n ndk, a abi, folder string) {
	client := filepath.Join(t.TempDir(), "client")
	run(t, n.compiler(a), header, "-o", client, "testdata/client.c", "testdata/bionic.c", "-pthread",
		"-L"+folder, "-lanylane", "-Wl,-rpath,"+folder)
	start := append(emulate(t, a), client)
	output := run(t, slices.Concat(start, clientArguments(t, "mnist", "cpu", 3))...)
	says(t, output, "Oclgrind", "running on CPU", "passed")
	if full() { // Oclgrind takes one launch at a time
		says(t, run(t, slices.Concat(start, clientArguments(t, "mnist", "opencl:0", 1))...), "running on Oclgrind", "passed")
	}
}

func TestCommandLine(t *testing.T) {
	if !full() {
		t.Skip("only with ANYLANE_TEST_FULL")
	}
	a, program := abis[0], filepath.Join(t.TempDir(), "anylane")
	build := func(environment ...string) {
		run(t, slices.Concat([]string{"GOOS=android", "GOARCH=arm64"}, environment,
			[]string{"go", "build", "-trimpath", "-o", program, "../cmd/anylane"})...)
	}
	command := func(words ...string) string { return run(t, slices.Concat(emulate(t, a), []string{program}, words)...) }
	mnist := testenv.Shared(t, "models", "mnist")
	classify := []string{"run", mnist + "/model.onnx", mnist + "/inputs.npz", "--top", "1"}

	build("CGO_ENABLED=0")
	says(t, command("devices"), "neon", "not available in this build")
	onCPU := command(classify...)
	says(t, onCPU, "#7 ")

	build("CGO_ENABLED=1", "CC='"+standIn(t, abis[:1]).compiler(a)+"'", "GOFLAGS=-tags=netgo") // glibc declares its resolver differently
	says(t, command("doctor"), "android/arm64", "Oclgrind", "ran a kernel")
	says(t, command(classify...), onCPU)
}
