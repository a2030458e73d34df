package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/anylane/anylane/tensor"
)

func TestImpostorsAreNamed(t *testing.T) {
	s := newShell(t)
	for contents, want := range map[string]string{
		"version https://git-lfs.github.com/spec/v1\noid sha256:0\n": "Git LFS pointer",
		string(coffeePhoto):          "an image",
		string(upscalerModel[:1000]): "cut short",
	} {
		s.write("model.onnx", []byte(contents))
		s.refuses(exitFailure, map[string]string{"run model.onnx": want, "inspect model.onnx": want})
	}
}

func TestNamesAreEscaped(t *testing.T) {
	const name = "a\x1b[2J\n\u009b\u202e\x7f"
	s := newShell(t)
	s.write("good.onnx", onnxModel(onnxInput(name, onnxFloat, name), onnxOutput(name+"y", "Relu", name)))
	s.write("bad.onnx", onnxModel(onnxInput(name, onnxFloat, name), onnxOutput(name+"y", name, name)))
	s.writeArray("x.npy", tensor.New(tensor.Float32, 1))
	s.write("labels.txt", []byte("\x1b[2J"))
	for _, line := range []string{
		"run good.onnx x.npy", "run good.onnx x.npy --labels labels.txt", "bench good.onnx --runs 1 --profile",
		"inspect good.onnx", "inspect bad.onnx",
	} {
		s.match(s.succeeds(line), `\\x1b\[2J`)
	}
	s.match(s.succeeds("bench good.onnx --runs 1 --profile --json --trace trace.json"), `\\u202e`)
	s.succeeds("run good.onnx x.npy -o out.npz")
	for _, file := range []string{"trace.json", "out.npz"} {
		for _, part := range []string{"\x1b[", "\u009b", "\u202e"} {
			if strings.Contains(string(s.read(file)), part) {
				t.Errorf("%s holds %q", file, part)
			}
		}
	}
	s.refuses(exitUsage, map[string]string{
		"run good.onnx z=x.npy": `\\x1b`, "bench good.onnx --shape z=1": `\\x1b`, "run good.onnx x.npy x.npy": `\\x1b`,
	})
	s.refuses(exitFailure, map[string]string{"run good.onnx": `\\x1b`, "run bad.onnx": `\\x1b`})
	var found inspection
	if s.decode(s.succeeds("inspect good.onnx --json"), &found); found.Inputs[0].Name != name {
		t.Errorf("the JSON has %q", found.Inputs[0].Name)
	}
}

func TestAModelFromTheHub(t *testing.T) {
	s := newShell(t)
	outside := field(5, field(1, 2), field(2, onnxFloat), field(8, "w"), field(14, 1),
		field(13, field(1, "location"), field(2, "model.onnx_data")))
	files := map[string][]byte{
		"/o/r/resolve/main/onnx/model.onnx": onnxModel(
			onnxInput("x", onnxFloat, 2), outside, onnxOutput("y", "Add", "x", "w")),
		"/o/r/resolve/main/onnx/model.onnx_data": tensor.Of([]float32{10, 20}, 2).Bytes(),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if data := files[r.URL.Path]; data != nil && r.Header.Get("Authorization") == "Bearer secret" {
			_, _ = w.Write(data)
		} else {
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	s.set("HF_ENDPOINT", server.URL)
	s.set("HF_TOKEN", "secret")
	s.writeArray("x.npy", tensor.Of([]float32{1, 2}, 2))
	stdout, stderr := s.exits(0, "run hf:o/r/onnx/model.onnx x.npy")
	s.match(stdout, ` 11 22$`)
	s.match(stderr, `^downloading onnx/model.onnx$`, `^downloading onnx/model.onnx_data$`)
	s.refuses(exitFailure, map[string]string{"run hf:o/r/absent.onnx": `absent.onnx.*404`})
	server.Close()
	s.match(s.succeeds("inspect hf:o/r/onnx/model.onnx"), `runs every node`)
}

func TestAnInterruptStopsADownload(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("one process cannot interrupt another")
	}
	s := newShell(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "the start")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	defer server.Close()
	s.set("HF_ENDPOINT", server.URL)
	for range 2 { // the second time finds nothing in the cache
		cmd := s.command("bench hf:o/r/model.onnx")
		pipe, err := cmd.StderrPipe()
		s.check(err)
		s.check(cmd.Start())
		notes := bufio.NewReader(pipe)
		first, _ := notes.ReadString('\n')
		s.check(cmd.Process.Signal(os.Interrupt))
		rest, _ := io.ReadAll(notes)
		s.match(fmt.Sprint(first, string(rest), cmd.Wait()),
			`\Adownloading model.onnx\nanylane: interrupted\nexit status 1`)
	}
}
