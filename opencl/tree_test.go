package opencl

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/opencl/internal/native"
	"github.com/anylane/anylane/opencl/internal/search"
)

// compilers gives each GOARCH's C compiler.
var compilers = map[string]string{
	"amd64": "x86_64-linux-gnu-gcc",
	"arm64": "aarch64-linux-gnu-gcc",
	"arm":   "arm-linux-gnueabihf-gcc",
	"386":   "i686-linux-gnu-gcc",
}

// compiled saves compiling again. Each copy of a library is loaded afresh, with its own state.
var compiled = map[string]string{}

// tree is the file system of a made-up machine. In its paths, "lib*" is the folder for the architecture's word size.
type tree struct {
	*testing.T
	root, architecture string
	environment        map[string]string
}

func newTree(t *testing.T) tree {
	t.Helper()
	needLoading(t)
	return tree{t, t.TempDir(), runtime.GOARCH, map[string]string{}}
}

func (m tree) expand(name string) string {
	if (search.System{Architecture: m.architecture}).Bits() == 32 {
		return strings.ReplaceAll(name, "lib*", "lib")
	}
	return strings.ReplaceAll(name, "lib*", "lib64")
}

// file returns where a path lies on the host, having made its folder.
func (m tree) file(name string) string {
	m.Helper()
	file := filepath.Join(m.root, m.expand(name))
	check(m, os.MkdirAll(filepath.Dir(file), 0o755))
	return file
}

func (m tree) write(name, text string) {
	m.Helper()
	check(m, os.WriteFile(m.file(name), []byte(text), 0o644))
}

func (m tree) link(name, target string) {
	m.Helper()
	check(m, os.Symlink(m.expand(target), m.file(name)))
}

func (m tree) compile(name, source string, options ...string) string {
	m.Helper()
	compiler := testenv.Compiler(m, compilers[m.architecture])
	file := m.file(name)
	key := fmt.Sprint(compiler, source, options)
	if library, done := compiled[key]; done {
		m.write(name, library)
		return file
	}
	arguments := slices.Concat([]string{"-shared", "-fPIC", "-Werror", "-o", file, "-xc", source, "-xnone"}, options)
	if output, err := exec.Command(compiler, arguments...).CombinedOutput(); err != nil {
		m.Fatalf("%v: %s", err, output)
	}
	compiled[key] = string(must(os.ReadFile(file))(m))
	return file
}

// driver compiles testdata/driver.c.
func (m tree) driver(name string, options ...string) string {
	m.Helper()
	testenv.OpenCLHeader(m, "cl_icd.h")
	return m.compile(name, "testdata/driver.c", options...)
}

// empty compiles a library that has no functions.
func (m tree) empty(name string, options ...string) string {
	m.Helper()
	return m.compile(name, os.DevNull, append(options, "-Wl,-soname,"+filepath.Base(name))...)
}

// needing returns the options that make a library depend on the file.
func needing(file string) []string { return []string{"-Wl,--no-as-needed", file} }

// truncate keeps the ELF header and the program headers, which is all that glibc looks at before it maps a file.
func (m tree) truncate(file string) {
	m.Helper()
	check(m, os.Truncate(file, 2000))
}

func (m tree) discovery(goos string) *discovery {
	return newDiscovery(search.System{OS: goos, Architecture: m.architecture, Root: m.root,
		Getenv: func(name string) string { return m.environment[name] }})
}

// discover searches the tree, and loads what it finds.
func (m tree) discover(goos string) *discovery {
	d := m.discovery(goos)
	return d.run(d.system.Candidates())
}

func (m tree) candidate(candidates []Candidate, name string, want Fate) Candidate {
	m.Helper()
	i := slices.IndexFunc(candidates, func(c Candidate) bool { return c.Name == m.expand(name) })
	if i < 0 || candidates[i].Fate != want {
		m.Fatalf("want %s to be %q among %+v", name, want, candidates)
	}
	return candidates[i]
}

// openMock returns the device of a test driver, and checks at the end that all its objects were released.
func openMock(t *testing.T, options ...string) *Device {
	t.Helper()
	file := newTree(t).driver("libtest.so", options...)
	device := must(Open(file))(t)[0]
	t.Cleanup(func() {
		if live := int32(native.Call(must(native.Open(file))(t).Symbol("live_objects"), nil)); live != 0 {
			t.Errorf("%d of the driver's objects were not released", live)
		}
	})
	return device
}

func define(name, text string) string { return "-D" + name + `="` + text + `"` }
