//go:build linux && amd64

package android_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/testing/faulty"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/internal/testing/tinyonnx"
)

// A desktop is a folder that holds the libraries and the Java classes, built for this machine.
type desktop string

const noDriver = "ANYLANE_OPENCL=/no/such.so"

func (d desktop) path(name string) string { return filepath.Join(string(d), name) }

func (d desktop) gcc(t *testing.T, words ...string) {
	t.Helper()
	run(t, slices.Concat([]string{testenv.Compiler(t, "gcc"), "-Werror", header, "-L" + string(d)}, words)...)
}

// program builds a C client.
func (d desktop) program(t *testing.T, name string) string {
	d.gcc(t, "-Wall", "-Wno-maybe-uninitialized", "-o", d.path(name), "testdata/"+name+".c", "-lanylane", "-pthread", "-rdynamic", "-Wl,-rpath,"+string(d))
	return d.path(name)
}

func (d desktop) java(t *testing.T, words ...string) []string {
	return append([]string{inJDK(t, "bin/java"), "-Xcheck:jni", "-XX:+AllowUserSignalHandlers",
		"-XX:ErrorFile=" + d.path("crash.log"), "-Djava.library.path=" + string(d), "-cp", string(d)}, words...)
}

func newDesktop(t *testing.T) desktop {
	d := desktop(t.TempDir())
	testenv.Shared(t, "models")
	testenv.OpenCLHeader(t, "cl_icd.h")
	d.gcc(t, "-std=c99", "-Wall", "-Wextra", "-pedantic", "-fsyntax-only", "../cmd/libanylane/anylane.h")
	run(t, "CGO_ENABLED=1", "go", "build", "-buildmode=c-shared", "-o", d.path("libanylane.so"), "../cmd/libanylane")
	d.gcc(t, append(jniHeaders(t), "-Wall", "-Wextra", "-shared", "-fPIC", "-o", d.path("libanylane_jni.so"), "jni/native.c",
		"-lanylane", "-Wl,-rpath,"+string(d))...)
	d.gcc(t, "-shared", "-fPIC", "-o", d.path("refuse.so"), "testdata/refuse.c")
	d.gcc(t, "-shared", "-fPIC", "-o", d.path("greedy.so"), "-DTAKES_SIGNALS", "../opencl/testdata/driver.c")
	faulty.Build(t, string(d))

	library, _ := filepath.Glob("java/anylane/*.java")
	clients, _ := filepath.Glob("testdata/*.java")
	run(t, slices.Concat([]string{inJDK(t, "bin/javac"), "-Werror", "-Xlint:all", "-d", string(d),
		"sample/app/src/main/java/anylane/sample/Upscaling.java"}, library, clients)...)
	return d
}

// onIntel returns the environment for a driver that is Intel's runtime or wraps it. That replaces signal handlers, and needs
// a newer libstdc++ than the virtual machine would load.
func onIntel(t *testing.T, driver string) []string {
	return []string{"ANYLANE_OPENCL=" + driver, "LD_PRELOAD=" + testenv.Tool(t, "intel", "lib", "libstdc++.so.6")}
}

func (d desktop) withFault(t *testing.T, fault faulty.Fault, n int) []string {
	return append(onIntel(t, d.path("libfaulty.so")), faulty.Variable+"="+faulty.Setting(fault, n))
}

// passes runs a client, and returns what it printed.
func passes(t *testing.T, words ...[]string) string {
	t.Helper()
	output := run(t, slices.Concat(words...)...)
	says(t, output, "passed\n")
	if strings.Contains(output, "WARNING") {
		t.Error(output)
	}
	return output
}

func TestClientsOnTheDesktop(t *testing.T) {
	d := newDesktop(t)
	t.Run("devices", d.testDevices)
	t.Run("streams", d.testStreams)
	t.Run("a named GPU that computes wrongly", d.testWrongGPU)
	t.Run("a model larger than Java's heap", d.testLargeModel)
	t.Run("variables that were never set", func(t *testing.T) {
		passes(t, []string{"GOGC=5", d.program(t, "unset"), suite.ReadCase(t, "mnist").Path})
	})
	t.Run("a crash reporter that starts during a build", func(t *testing.T) {
		passes(t, []string{"ANYLANE_OPENCL=" + d.path("greedy.so"), d.program(t, "reporter")})
	})
	t.Run("the sample app's work", func(t *testing.T) {
		output := passes(t, []string{noDriver}, d.java(t, "Sample", "../cmd/anylane/demo"))
		if !regexp.MustCompile(`(?s) ms, (29|3\d)\.\d\d dB on CPU.*checks and benchmarks: \d+ passed`).MatchString(output) {
			t.Error(output)
		}
	})
}

func (d desktop) testDevices(t *testing.T) {
	driver := func(file string) []string { return []string{"ANYLANE_OPENCL=" + file} }
	type scene struct {
		environment   []string
		model, device string
		phrases       []string
	}
	scenes := map[string]scene{
		"CPU":   {[]string{noDriver}, "ultraface", "cpu", []string{"cpu is a cpu", "running on CPU", "reason: \n"}},
		"Intel": {onIntel(t, testenv.Intel(t)), "mnist", "opencl:0", []string{"opencl:0 is a cpu", "reason: \n"}},
		"every driver is refused": {[]string{"LD_PRELOAD=" + d.path("refuse.so")}, "mnist", "auto", []string{
			"running on CPU", "reason: libOpenCL.so.1: refused by the linker namespace", "uses-native-library", "What to do",
		}},
		// This one's handlers end the process. It claims to be a GPU, but cannot run a model.
		"a GPU that takes signals and fails": {driver(d.path("greedy.so")), "mnist", "auto", []string{
			"opencl:0 is a gpu: Mali-G52", "running on CPU", "reason: Mali-G52 failed",
		}},
		"a GPU that rejects a program": {d.withFault(t, faulty.Reject, 2), "mnist", "auto", []string{"reason: Mali-G57 failed"}},
		"a GPU that drops launches":    {d.withFault(t, faulty.Drop, 3), "mnist", "auto", []string{"reason: Mali-G57 computes wrongly"}},
	}
	if full() {
		scenes["PoCL"] = scene{driver(testenv.PoCL(t)), "mnist", "opencl:0", []string{"running on pthread"}}
		scenes["exceptions while the driver starts"] = scene{
			append(driver(testenv.PoCL(t)), "STORM=1", "LD_PRELOAD="+inJDK(t, "lib/libjsig.so")), "mnist",
			"opencl:0", nil,
		}
	}

	clients := [][]string{{d.program(t, "client")}, d.java(t, "Client")}
	for name, s := range scenes {
		t.Run(name, func(t *testing.T) {
			arguments := clientArguments(t, s.model, s.device, 4)
			for _, client := range clients {
				output := passes(t, s.environment, client, arguments)
				says(t, output, s.phrases...)
				if strings.Contains(output, "ended on CPU") != (s.device != "opencl:0") {
					t.Error(output)
				}
			}
		})
	}
}

func (d desktop) testWrongGPU(t *testing.T) {
	for _, client := range [][]string{{d.program(t, "client")}, d.java(t, "Client")} {
		words := slices.Concat(d.withFault(t, faulty.Drop, 3), client, clientArguments(t, "mnist", "gpu", 1))
		output, _ := exec.CommandContext(t.Context(), "env", words...).CombinedOutput()
		says(t, string(output), "Mali-G57 computes wrongly", "kernel")
	}
}

func (d desktop) testStreams(t *testing.T) {
	// The model lies at an odd offset in a file, with other data after it.
	model, padding := tinyonnx.Pair(), bytes.Repeat([]byte{0xff}, 4099)
	check(t, os.WriteFile(d.path("assets"), slices.Concat(padding, model, padding), 0o644))
	check(t, os.WriteFile(d.path("counter"), suite.ReadStatefulModels(t)["counter"].File, 0o644))
	for _, client := range [][]string{{d.program(t, "stream")}, d.java(t, "Streams")} {
		for _, device := range []string{"cpu", "gpu", "auto"} {
			arguments := []string{d.path("assets"), fmt.Sprint(len(padding)), fmt.Sprint(len(model)), device, d.path("counter")}
			passes(t, d.withFault(t, faulty.None, 0), client, arguments)
		}
	}
}

func (d desktop) testLargeModel(t *testing.T) {
	const depth, columns = 7680, 10240 // 300 MiB
	ones := bytes.Repeat([]byte{0, 0, 0x80, 0x3f}, depth*columns)
	model := tinyonnx.Model(tinyonnx.Input("x", tinyonnx.Float, 1, depth), tinyonnx.Output("y", "MatMul", "x", "w"),
		tinyonnx.Weights("w", tinyonnx.Float, ones, depth, columns))
	file := filepath.Join(t.TempDir(), "large.onnx")
	check(t, os.WriteFile(file, model, 0o644))
	passes(t, []string{noDriver}, d.java(t, "-Xmx64m", "Large", file))
}
