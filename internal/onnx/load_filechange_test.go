package onnx_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/tensor"
)

// An interrupter is a context that acts the n-th time it is asked for its error, which a load does all along its way.
type interrupter struct {
	context.Context
	asked, at int
	act       func()
}

func (c *interrupter) Err() error {
	c.asked++
	if c.asked == c.at {
		c.act()
	}
	return c.Context.Err()
}

// loaders has each way to load a model from a folder.
var loaders = map[string]func(folder, name string, options ...anylane.Option) (*anylane.Model, error){
	"Load": func(folder, name string, options ...anylane.Option) (*anylane.Model, error) {
		return anylane.Load(filepath.Join(folder, name), options...)
	},
	"LoadFS": func(folder, name string, options ...anylane.Option) (*anylane.Model, error) {
		return anylane.LoadFS(os.DirFS(folder), name, options...)
	},
	"Read": func(folder, name string, options ...anylane.Option) (*anylane.Model, error) {
		g, err := anylane.Read(filepath.Join(folder, name), options...)
		if err != nil {
			return nil, err
		}
		return anylane.Compile(g)
	},
	"ReadFS": func(folder, name string, options ...anylane.Option) (*anylane.Model, error) {
		g, err := anylane.ReadFS(os.DirFS(folder), name, options...)
		if err != nil {
			return nil, err
		}
		return anylane.Compile(g)
	},
}

func succeed(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// release returns the files of a model that multiplies by three weights, each of which is the given number.
func release(weight float32, outside bool) map[string][]byte {
	data := tensor.Of([]float32{weight}, 1).Bytes()
	embedded := func(name string) []byte { return initialiser(name, float32Type, []int64{1, 1}, message(9, data)) }
	rest := slices.Concat(input("x", float32Type, 1, 1), output("y"),
		node("MatMul", "x,a", "p"), node("MatMul", "p,b", "q"), node("MatMul", "q,c", "y"))
	if !outside {
		return map[string][]byte{"model.onnx": model(embedded("a"), embedded("b"), embedded("c"), rest)}
	}
	return map[string][]byte{
		"model.onnx": model(embedded("a"), external("b", "b.bin", 1, 1), external("c", "c.bin", 1, 1), rest),
		"b.bin":      data, "c.bin": data,
	}
}

func writeAll(t testing.TB, folder string, files map[string][]byte) {
	t.Helper()
	for name, data := range files {
		name = filepath.Join(folder, name)
		succeed(t, os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, data, 0o600))
	}
}

// product runs a model from release on 1, and closes it.
func product(t *testing.T, m *anylane.Model) float32 {
	t.Helper()
	defer m.Close()
	out, err := m.Run(t.Context(), anylane.Tensors{"x": tensor.Of([]float32{1}, 1, 1)})
	succeed(t, err)
	y, err := tensor.Data[float32](out["y"])
	succeed(t, err)
	return y[0]
}

// overwrite changes a file in place, and puts its modification time back.
func overwrite(name string, data []byte) error {
	info, err := os.Stat(name)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close(), os.Chtimes(name, time.Time{}, info.ModTime()))
}

func replace(name string, data []byte) error {
	return errors.Join(os.WriteFile(name+".new", data, 0o600), os.Rename(name+".new", name))
}

func TestALoadNeverMixesTwoVersionsOfAModel(t *testing.T) {
	changes := map[string]func(string, []byte) error{"overwritten": overwrite, "replaced": replace}
	for way, load := range loaders {
		for how, change := range changes {
			for _, outside := range []bool{false, true} {
				if how == "replaced" && !outside {
					continue
				}
				folder, refused := t.TempDir(), 0
				for at := 1; ; at += 1 + at/8 {
					writeAll(t, folder, release(2, outside))
					ctx := &interrupter{Context: t.Context(), at: at, act: func() {
						for name, data := range release(3, outside) {
							succeed(t, change(filepath.Join(folder, name), data))
						}
					}}
					m, err := load(folder, "model.onnx", anylane.Context(ctx))
					if err == nil {
						if got := product(t, m); got != 2*2*2 && got != 3*3*3 {
							t.Errorf("%s, %s at step %d: got %v", way, how, at, got)
						}
					} else if strings.Contains(err.Error(), "changed") {
						refused++
					} else {
						t.Errorf("%s, %s at step %d: %v", way, how, at, err)
					}
					if ctx.asked < at {
						succeed(t, err)
						break
					}
				}
				if refused < 10 {
					t.Errorf("%s, %s: only %d loads noticed", way, how, refused)
				}
			}
		}
	}
}

// nearTheEnd returns a context that acts during the last node of a load.
func nearTheEnd(t *testing.T, load func(anylane.Option) (*anylane.Model, error), act func()) anylane.Option {
	const finalChecks = 8 // two for each file's checksum, and some to spare
	counter := &interrupter{Context: t.Context()}
	m, err := load(anylane.Context(counter))
	succeed(t, err)
	succeed(t, m.Close())
	return anylane.Context(&interrupter{Context: t.Context(), at: counter.asked - finalChecks, act: act})
}

func TestReplacingOneFileOfSeveralFailsALoad(t *testing.T) {
	for _, name := range []string{"model.onnx", "c.bin"} {
		folder := t.TempDir()
		writeAll(t, folder, release(2, true))
		load := func(option anylane.Option) (*anylane.Model, error) {
			return loaders["Load"](folder, "model.onnx", option)
		}
		_, err := load(nearTheEnd(t, load, func() { succeed(t, replace(filepath.Join(folder, name), release(3, true)[name])) }))
		if err == nil || !strings.Contains(err.Error(), "replaced") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// A file system with a coarse clock shows no difference but in the contents.
func TestAChangeWithinATickOfTheClockIsNoticed(t *testing.T) {
	for name := range release(2, true) {
		files := fstest.MapFS{}
		for name, data := range release(2, true) {
			files[name] = &fstest.MapFile{Data: data, ModTime: time.Now().Add(time.Hour)}
		}
		load := func(option anylane.Option) (*anylane.Model, error) {
			return anylane.LoadFS(files, "model.onnx", option)
		}
		_, err := load(nearTheEnd(t, load, func() { files[name].Data = release(3, true)[name] }))
		if err == nil || !strings.Contains(err.Error(), "changed") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// lazyFS makes each file as it is first opened, as a downloader does.
type lazyFS struct {
	folder string
	files  map[string][]byte
}

func (l lazyFS) Open(name string) (fs.File, error) {
	local := filepath.Join(l.folder, name)
	if _, err := os.Stat(local); err != nil {
		if err := os.WriteFile(local, l.files[name], 0o600); err != nil {
			return nil, err
		}
	}
	return os.Open(local)
}

func TestWeightsMayBeFetchedDuringALoad(t *testing.T) {
	m, err := anylane.LoadFS(lazyFS{t.TempDir(), release(2, true)}, "model.onnx")
	succeed(t, err)
	if got := product(t, m); got != 8 {
		t.Errorf("got %v", got)
	}
}
