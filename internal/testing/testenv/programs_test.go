//go:build unix

package testenv

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// A recorder is a test that notes why it ended.
type recorder struct {
	testing.TB
	outcome string
}

func (r *recorder) Skipf(format string, values ...any)  { r.end("skip: "+format, values) }
func (r *recorder) Fatalf(format string, values ...any) { r.end("fail: "+format, values) }

func (r *recorder) end(format string, values []any) {
	r.outcome = fmt.Sprintf(format, values...)
	runtime.Goexit()
}

func outcome(t *testing.T, ask func(testing.TB)) string {
	r := &recorder{TB: t}
	var done sync.WaitGroup
	done.Go(func() { ask(r) })
	done.Wait()
	return r.outcome
}

// install makes a folder of shell scripts, whose bin is the whole PATH.
func install(t *testing.T, scripts map[string]string) {
	root := t.TempDir()
	for name, script := range scripts {
		file := filepath.Join(root, name)
		if os.MkdirAll(filepath.Dir(file), 0o777) != nil || os.WriteFile(file, []byte("#!/bin/sh\n"+script), 0o777) != nil {
			t.Fatal("cannot write", file)
		}
	}
	t.Setenv("PATH", filepath.Join(root, "bin"))
	t.Setenv("ANYLANE_TEST_TOOLS", root)

	usual := frameworkResources
	frameworkResources = filepath.Join(root, "framework-res.apk")
	t.Cleanup(func() { frameworkResources = usual })
}

func TestAPartlyInstalledToolIsMissing(t *testing.T) {
	type scripts = map[string]string
	const intel = "intel/lib/intel-ocl-cpu/libintelocl.so"
	jdk := scripts{
		"bin/javac": "", "bin/java": "", "bin/javap": "", "bin/jar": "",
		"include/jni.h": "", "include/linux/jni_md.h": "", "lib/ct.sym": "", "lib/libjsig.so": "",
	}
	askForJDK := func(t testing.TB) { JDK(t) }

	for _, c := range []struct {
		ask    func(testing.TB)
		whole  scripts
		part   string // which is removed, or else replaced by the script
		script string
		want   string
	}{
		{func(t testing.TB) { AAPT(t) }, scripts{"bin/aapt": "exit 2", "framework-res.apk": ""},
			"framework-res.apk", "", "android-framework-res"},
		{func(t testing.TB) { Program(t, "qemu", "qemu-user") }, scripts{"bin/qemu": ""},
			"bin/qemu", "echo error while loading shared libraries; exit 127", "shared libraries"},
		{func(t testing.TB) { Compiler(t, "aarch64-linux-gnu-gcc") }, scripts{"bin/aarch64-linux-gnu-gcc": ""},
			"bin/aarch64-linux-gnu-gcc", `[ "$1" = --version ]`, "libc6-dev-arm64-cross"},
		{func(t testing.TB) { Intel(t) }, scripts{intel: "", "bin/ldd": "echo 'libz.so.1 => /lib/libz.so.1'"},
			"bin/ldd", "echo 'libz.so.1 => not found'", "libz.so.1"},
		{askForJDK, jdk, "bin/javac", "", "javac"},
		{askForJDK, jdk, "bin/jar", "", "jar"},
		{askForJDK, jdk, "include/jni.h", "", "jni.h"},
	} {
		t.Run(c.want, func(t *testing.T) {
			install(t, c.whole)
			if got := outcome(t, c.ask); got != "" {
				t.Errorf("the whole tool gives %q", got)
			}

			partial := maps.Clone(c.whole)
			partial[c.part] = c.script
			if c.script == "" {
				delete(partial, c.part)
			}
			install(t, partial)
			for required, verb := range map[string]string{"": "skip", "1": "fail"} {
				t.Setenv("ANYLANE_TEST_REQUIRE", required)
				if got := outcome(t, c.ask); !strings.HasPrefix(got, verb) || !strings.Contains(got, c.want) {
					t.Errorf("got %q, want to %s for %s", got, verb, c.want)
				}
			}
		})
	}
}
