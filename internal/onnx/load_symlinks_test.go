//go:build unix

package onnx_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/tensor"
)

const ownWeight, secretWeight = 2, 7

func weightFile(weight float32) []byte { return tensor.Of([]float32{weight}, 1).Bytes() }

// linkedFiles are what the links of a case may lead to. The model reads the file "sub/w".
var linkedFiles = map[string][]byte{
	"model": model(input("x", float32Type, 1, 1), external("w", "sub/w", 1, 1), node("MatMul", "x,w", "y"), output("y")),
	"own":   weightFile(ownWeight),
	"other": weightFile(secretWeight),
}

// linkCases give each path the name of one of linkedFiles, or "-> " and a target. The model is "m/model.onnx", and its
// weights may be read if they are "own".
var linkCases = map[string]struct {
	paths   map[string]string
	allowed bool
}{
	"within the folder": {map[string]string{"m/model.onnx": "model", "m/sub/w": "-> ../real", "m/real": "own"}, true},
	"out and back in":   {map[string]string{"m/model.onnx": "model", "m/sub/w": "-> ../../m/real", "m/real": "own"}, true},
	"a folder within":   {map[string]string{"m/model.onnx": "model", "m/sub": "-> real", "m/real/w": "own"}, true},
	"a linked folder":   {map[string]string{"m": "-> v2", "v2/model.onnx": "model", "v2/sub/w": "own"}, true},
	"blobs": {map[string]string{
		"m/model.onnx": "-> ../blobs/1", "m/sub/w": "-> ../../blobs/2", "blobs/1": "model", "blobs/2": "own",
	}, true},
	"outside":          {map[string]string{"m/model.onnx": "model", "m/sub/w": "-> ../../secret", "secret": "other"}, false},
	"a folder outside": {map[string]string{"m/model.onnx": "model", "m/sub": "-> ../home", "home/w": "other"}, false},
	"a longer name":    {map[string]string{"m/model.onnx": "model", "m/sub/w": "-> ../../m2/w", "m2/w": "other"}, false},
	"two steps": {map[string]string{
		"m/model.onnx": "model", "m/sub/w": "-> ../step", "m/step": "-> ../secret", "secret": "other",
	}, false},
	"up from a link": {map[string]string{
		"m/model.onnx": "model", "m/sub/w": "-> door/../key", "m/sub/door": "-> ../../home/room", "home/room/x": "other",
		"home/key": "other", "m/sub/key": "own",
	}, false},
	"a blob that leads on": {map[string]string{
		"m/model.onnx": "-> ../blobs/1", "m/sub/w": "-> ../../blobs/2", "blobs/1": "model", "blobs/2": "-> ../secret",
		"secret": "other",
	}, false},
	"a step of the model's link": {map[string]string{
		"m/model.onnx": "-> ../home/step", "home/step": "-> ../blobs/1", "blobs/1": "model", "m/sub/w": "-> ../../home/w",
		"home/w": "other",
	}, false},
}

// layOut makes the paths in a temporary folder, and in memory too.
func layOut(t *testing.T, paths map[string]string) (string, fstest.MapFS) {
	folder, memory := t.TempDir(), fstest.MapFS{}
	for name, kind := range paths {
		local := filepath.Join(folder, name)
		succeed(t, os.MkdirAll(filepath.Dir(local), 0o700))
		if target, linked := strings.CutPrefix(kind, "-> "); linked {
			succeed(t, os.Symlink(target, local))
			memory[name] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
		} else {
			succeed(t, os.WriteFile(local, linkedFiles[kind], 0o600))
			memory[name] = &fstest.MapFile{Data: linkedFiles[kind]}
		}
	}
	return folder, memory
}

func TestLinksLeadOnlyToWithinTheModelsFolders(t *testing.T) {
	for name, c := range linkCases {
		t.Run(name, func(t *testing.T) {
			check := func(m *anylane.Model, err error) {
				t.Helper()
				if c.allowed {
					succeed(t, err)
					if got := product(t, m); got != ownWeight {
						t.Errorf("got %v", got)
					}
				} else if err == nil || !strings.Contains(err.Error(), "symbolic link leads out") {
					t.Errorf("got %v", err)
				}
			}

			folder, memory := layOut(t, c.paths)
			for _, load := range loaders {
				check(load(folder, "m/model.onnx"))
				check(load(filepath.Join(folder, "m"), "model.onnx"))
			}
			check(anylane.LoadFS(memory, "m/model.onnx"))

			root, err := os.OpenRoot(folder)
			succeed(t, err)
			defer root.Close()
			check(anylane.LoadFS(root.FS(), "m/model.onnx"))

			t.Chdir(filepath.Join(folder, "m"))
			check(anylane.Load("model.onnx"))
			check(anylane.Load("../m/model.onnx"))
		})
	}
}

func TestAnAbsoluteLinkIsJudgedByWhereItLeads(t *testing.T) {
	for target, allowed := range map[string]bool{"m/sub/real": true, "secret": false} {
		folder, _ := layOut(t, map[string]string{"m/model.onnx": "model", "m/sub/real": "own", "secret": "other"})
		succeed(t, os.Symlink(filepath.Join(folder, target), filepath.Join(folder, "m/sub/w")))
		for way, load := range loaders {
			m, err := load(folder, "m/model.onnx")
			if (err == nil) != allowed {
				t.Errorf("%s, %s: got %v", way, target, err)
			} else if allowed {
				succeed(t, m.Close())
			}
		}
	}
}

func TestALoopOfLinksIsAnError(t *testing.T) {
	folder, memory := layOut(t, map[string]string{"m/model.onnx": "model", "m/sub/w": "-> w"})
	_, onDisk := anylane.Load(filepath.Join(folder, "m/model.onnx"))
	_, inMemory := anylane.LoadFS(memory, "m/model.onnx")
	if slices.Contains([]error{onDisk, inMemory}, nil) {
		t.Errorf("got %v and %v", onDisk, inMemory)
	}
}

// A swappingFS makes a link lead out of the folder for just as long as the weights are being opened.
type swappingFS struct {
	fs.ReadLinkFS
	t    *testing.T
	link string
}

func (s swappingFS) Open(name string) (fs.File, error) {
	if name == "m/sub/w" {
		succeed(s.t, os.Remove(s.link), os.Symlink("../home", s.link))
		defer func() { succeed(s.t, os.Remove(s.link), os.Symlink("real", s.link)) }()
	}
	return s.ReadLinkFS.Open(name)
}

func TestALinkThatChangesAfterItsCheckLeadsNowhere(t *testing.T) {
	folder, _ := layOut(t, map[string]string{"m/model.onnx": "model", "m/sub": "-> real", "m/real/w": "own", "home/w": "other"})
	files := swappingFS{os.DirFS(folder).(fs.ReadLinkFS), t, filepath.Join(folder, "m/sub")}
	if _, err := anylane.LoadFS(files, "m/model.onnx"); err == nil || !strings.Contains(err.Error(), "changed") {
		t.Errorf("got %v", err)
	}
}

func TestRepointingTheModelsLinkOpensNoOtherFolder(t *testing.T) {
	folder, _ := layOut(t, map[string]string{
		"m/model.onnx": "-> real.onnx", "m/real.onnx": "model", "m/sub/w": "-> ../../home/w", "home/w": "other",
	})
	link := filepath.Join(folder, "m/model.onnx")
	_, err := anylane.Load(link, anylane.Context(&interrupter{Context: t.Context(), at: 5, act: func() {
		succeed(t, os.Remove(link), os.Symlink("../home/w", link))
	}}))
	if err == nil || !strings.Contains(err.Error(), "changed") {
		t.Errorf("got %v", err)
	}
}
