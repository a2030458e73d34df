//go:build linux && amd64

package android_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/internal/testing/testenv"
)

func TestClientsOnTheDesktop(t *testing.T) {
	folder := t.TempDir()
	in := func(name string) string { return filepath.Join(folder, name) }
	gcc := func(words ...string) {
		t.Helper()
		run(t, slices.Concat([]string{testenv.Compiler(t, "gcc"), "-Werror", header, "-L" + folder}, words)...)
	}
	testenv.Shared(t, "models")
	testenv.OpenCLHeader(t, "cl_icd.h")
	gcc("-std=c99", "-Wall", "-Wextra", "-pedantic", "-fsyntax-only", "../cmd/libanylane/anylane.h")
	run(t, "CGO_ENABLED=1", "go", "build", "-buildmode=c-shared", "-o", in("libanylane.so"), "../cmd/libanylane")
	gcc("-Wall", "-o", in("client"), "testdata/client.c", "-lanylane", "-pthread", "-Wl,-rpath,"+folder)
	gcc(append(jniHeaders(t), "-Wall", "-Wextra", "-shared", "-fPIC", "-o", in("libanylane_jni.so"), "jni/native.c",
		"-lanylane", "-Wl,-rpath,"+folder)...)
	gcc("-shared", "-fPIC", "-o", in("refuse.so"), "testdata/refuse.c")
	gcc("-shared", "-fPIC", "-o", in("greedy.so"), "-DTAKES_SIGNALS", "../opencl/testdata/driver.c")
	sources, _ := filepath.Glob("java/anylane/*.java")
	run(t, slices.Concat([]string{inJDK(t, "bin/javac"), "-Werror", "-Xlint:all", "-d", folder, "testdata/Client.java"},
		sources)...)

	t.Run("variables that were never set", func(t *testing.T) {
		gcc("-o", in("unset"), "testdata/unset.c", "-lanylane", "-Wl,-rpath,"+folder)
		says(t, run(t, "GOGC=5", in("unset"), suite.ReadCase(t, "mnist").Path), "passed")
	})

	driver := func(file string) []string { return []string{"ANYLANE_OPENCL=" + file} }
	type scene struct {
		environment   []string
		model, device string
		phrases       []string
	}
	scenes := map[string]scene{
		"CPU": {driver("/no/such.so"), "ultraface", "cpu", []string{"cpu is a cpu", "running on CPU", "reason: \n"}},
		// This runtime replaces signal handlers. It needs a newer libstdc++ than the virtual machine would load.
		"Intel": {
			[]string{"ANYLANE_OPENCL=" + testenv.Intel(t), "LD_PRELOAD=" + testenv.Tool(t, "intel", "lib",
				"libstdc++.so.6")},
			"mnist", "opencl:0", []string{"opencl:0 is a cpu", "reason: \n"},
		},
		"every driver is refused": {[]string{"LD_PRELOAD=" + in("refuse.so")}, "mnist", "auto", []string{
			"running on CPU", "reason: libOpenCL.so.1: refused by the linker namespace", "uses-native-library", "What to do",
		}},
		// This one's handlers end the process. It claims to be a GPU, but cannot run a model.
		"a GPU that takes signals and fails": {driver(in("greedy.so")), "mnist", "auto", []string{
			"opencl:0 is a gpu: Mali-G52", "running on CPU", "reason: loading the model",
		}},
	}
	if full() {
		scenes["PoCL"] = scene{driver(testenv.PoCL(t)), "mnist", "opencl:0", []string{"running on pthread"}}
		scenes["exceptions while the driver starts"] = scene{
			append(driver(testenv.PoCL(t)), "STORM=1", "LD_PRELOAD="+inJDK(t, "lib/libjsig.so")), "mnist",
			"opencl:0", nil,
		}
	}
	for name, s := range scenes {
		t.Run(name, func(t *testing.T) {
			arguments := clientArguments(t, s.model, s.device, 4)
			for _, client := range [][]string{
				{in("client")},
				{inJDK(t, "bin/java"), "-Xcheck:jni", "-XX:+AllowUserSignalHandlers",
					"-XX:ErrorFile=" + in("crash.log"),
					"-Djava.library.path=" + folder, "-cp", folder, "Client"},
			} {
				output := run(t, slices.Concat(s.environment, client, arguments)...)
				says(t, output, append(s.phrases, "passed")...)
				if strings.Contains(output, "WARNING") || strings.Contains(output, "running on CPU") != (s.device != "opencl:0") {
					t.Error(output)
				}
			}
		})
	}
}
