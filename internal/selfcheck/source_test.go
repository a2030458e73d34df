//go:build linux && amd64 && !noopencl

package selfcheck_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/modelfile"
	"github.com/anylane/anylane/internal/testing/faulty"
	"github.com/anylane/anylane/internal/testing/suite"
)

// A model needs its source after the load: for its check, and to move to the CPU.
func TestTheCallerMayDestroyTheSource(t *testing.T) {
	c := suite.ReadCase(t, "mnist")
	contents := must(os.ReadFile(c.Path))
	inFile := func(t *testing.T, data []byte) string {
		file := filepath.Join(t.TempDir(), "model")
		check(t, os.WriteFile(file, data, 0o600))
		return file
	}

	for name, load := range map[string]func(*testing.T, anylane.Option) *anylane.Model{
		"a file that is removed": func(t *testing.T, on anylane.Option) *anylane.Model {
			file := inFile(t, contents)
			defer os.Remove(file)
			return must(anylane.Load(file, on))
		},
		"a file that is replaced": func(t *testing.T, on anylane.Option) *anylane.Model {
			file := inFile(t, contents)
			defer func() { check(t, os.Rename(inFile(t, []byte("junk")), file)) }()
			return must(anylane.Load(file, on))
		},
		"a file that is written again": func(t *testing.T, on anylane.Option) *anylane.Model {
			file := inFile(t, contents)
			model := must(anylane.Load(file, on))
			check(t, os.WriteFile(file, contents, 0o600))
			check(t, os.Chtimes(file, time.Now(), time.Now().Add(time.Hour)))
			return model
		},
		"a part of a file": func(t *testing.T, on anylane.Option) *anylane.Model {
			file := inFile(t, append(make([]byte, 5001), contents...))
			defer os.Remove(file)
			section := modelfile.Section{File: must(os.Open(file)), Offset: 5001, Length: int64(len(contents))}
			return must(anylane.LoadFS(section, modelfile.SectionName, on))
		},
		"a file system": func(t *testing.T, on anylane.Option) *anylane.Model {
			data := bytes.Clone(contents)
			defer clear(data)
			return must(anylane.LoadFS(fstest.MapFS{"model": {Data: data}}, "model", on))
		},
		"bytes": func(t *testing.T, on anylane.Option) *anylane.Model {
			data := bytes.Clone(contents)
			defer clear(data)
			return must(anylane.LoadBytes(data, on))
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPhone(t)
			model := load(t, p.start("auto", faulty.None, 0))
			defer model.Close()
			c.Recheck(t, model)
			says(t, model.Device(), gpuName)
			p.set(faulty.Fail, 1)
			c.Recheck(t, model)
			says(t, model.Device(), "CPU")
		})
	}
}

func TestTheCallerMayChangeAGraphsConstants(t *testing.T) {
	p, s := newPhone(t), suite.NewTestGraph(1)
	weights := s.Weights(16, 16)
	s.Out(s.Add(ops.MatMul{}, s.In(3, 16), weights))
	want := must(s.Compile(t).Run(t.Context(), s.Inputs))
	model := s.Compile(t, p.start("auto", faulty.None, 0))
	clear(ir.Elements[float32](weights.Const))

	for _, fault := range []faulty.Fault{faulty.None, faulty.Fail} {
		p.set(fault, 1)
		check(t, suite.Compare(must(model.Run(t.Context(), s.Inputs))["out0"], want["out0"], 1e-4))
	}
	says(t, model.Reason(), "CL_OUT_OF_RESOURCES")
}

func TestAChoiceOfOutputsHoldsForEveryImport(t *testing.T) {
	p, s := newPhone(t), suite.NewTestGraph(1)
	x := s.In(1, 3, 16)
	s.Out(s.Map(ir.Tanh, x), s.Add(ops.MatMul{}, x, s.Weights(16, 16)))
	only, last := anylane.Outputs("out1"), anylane.LastPosition("out1")
	want := must(s.Compile(t, only, last).Run(t.Context(), s.Inputs))
	model := s.Compile(t, p.start("auto", faulty.None, 0), only, last)

	for _, fault := range []faulty.Fault{faulty.None, faulty.Fail} {
		p.set(fault, 1)
		got := must(model.Run(t.Context(), s.Inputs))
		check(t, suite.Compare(got["out1"], want["out1"], 1e-4))
		if len(got) != 1 || (model.Device() == gpuName) != (fault == faulty.None) {
			t.Errorf("got %v on %s", got, model.Device())
		}
	}
}

func TestAFileThatIsOverwrittenIsNotUsedAgain(t *testing.T) {
	p, c := newPhone(t), suite.ReadCase(t, "mnist")
	file := filepath.Join(t.TempDir(), "model")
	check(t, os.WriteFile(file, must(os.ReadFile(c.Path)), 0o600))
	model := must(anylane.Load(file, p.start("auto", faulty.None, 0)))
	defer model.Close()
	c.Recheck(t, model)

	for _, junk := range [][]byte{make([]byte, len(must(os.ReadFile(c.Path)))), []byte("junk")} {
		check(t, os.WriteFile(file, junk, 0o600))
		p.set(faulty.None, 0)
		c.Recheck(t, model)
		p.set(faulty.Fail, 1)
		_, err := model.Run(t.Context(), c.Inputs)
		says(t, fmt.Sprint(err), "CL_OUT_OF_RESOURCES", "has been overwritten")
	}
}

func TestAModelLetsGoOfItsFile(t *testing.T) {
	p, c := newPhone(t), suite.ReadCase(t, "mnist")
	isMapped := func() bool {
		return strings.Contains(string(must(os.ReadFile("/proc/self/maps"))), must(filepath.EvalSymlinks(c.Path)))
	}
	for name, end := range map[string]func(*anylane.Model){
		"closed":  func(m *anylane.Model) { check(t, m.Close()) },
		"dropped": func(*anylane.Model) {},
		"moved": func(m *anylane.Model) {
			p.set(faulty.Fail, 1)
			c.Recheck(t, m)
			t.Cleanup(func() { check(t, m.Close()) })
		},
	} {
		p = newPhone(t)
		model := must(anylane.Load(c.Path, p.start("auto", faulty.None, 0)))
		if !isMapped() {
			t.Fatal("the file is not mapped")
		}
		end(model)
		for deadline := time.Now().Add(time.Minute); isMapped(); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("a model that was %s keeps its file", name)
			}
			runtime.GC()
		}
	}
}
