package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/testing/hubtest"
	"github.com/anylane/anylane/internal/testing/tinyonnx"
	"github.com/anylane/anylane/tensor"
)

// useHub starts a hub, and hides the user's own settings and token.
func (s *shell) useHub() *hubtest.Hub {
	hub := hubtest.New(s)
	s.set("HF_ENDPOINT", hub.URL)
	s.set("HF_HOME", s.path("huggingface"))
	s.set("HF_HUB_OFFLINE", "0")
	for _, name := range []string{"HF_HUB_CACHE", "HF_TOKEN_PATH", "HUGGING_FACE_HUB_TOKEN", "HF_HUB_DISABLE_IMPLICIT_TOKEN"} {
		s.set(name, "")
	}
	return hub
}

// withExternalWeights returns the files of a model that applies an operator to x and two weights.
func withExternalWeights(operator string, weights ...float32) map[string]string {
	outside := tinyonnx.Field(5, tinyonnx.Field(1, 2), tinyonnx.Field(2, tinyonnx.Float), tinyonnx.Field(8, "w"), tinyonnx.Field(14, 1),
		tinyonnx.Field(13, tinyonnx.Field(1, "location"), tinyonnx.Field(2, "model.onnx_data")))
	return map[string]string{
		"onnx/model.onnx":      string(tinyonnx.Model(tinyonnx.Input("x", tinyonnx.Float, 2), outside, tinyonnx.Output("y", operator, "x", "w"))),
		"onnx/model.onnx_data": string(tensor.Of(weights, 2).Bytes()),
	}
}

func TestAModelFromTheHub(t *testing.T) {
	s := newShell(t)
	hub := s.useHub()
	first := hub.Push("main", withExternalWeights("Add", 10, 20))
	hub.Inject(func(w http.ResponseWriter, r *http.Request) bool {
		if strings.HasPrefix(r.URL.Path, "/store/") { // the branch moves between the graph and its weights
			hub.Push("main", withExternalWeights("Mul", 3, 4))
		} else if r.Header.Get("Authorization") != "Bearer secret" {
			w.WriteHeader(http.StatusUnauthorized)
			return true
		}
		return false
	})
	s.writeArray("x.npy", tensor.Of([]float32{1, 2}, 2))
	const latest = "run hf:owner/repo/onnx/model.onnx x.npy"
	s.refuses(exitFailure, map[string]string{latest: `401.*hf auth login`})

	s.write("huggingface/token", []byte("secret\n"))
	stdout, stderr := s.exits(0, latest)
	s.match(stdout, ` 11 22$`)
	s.match(stderr, `^downloading onnx/model.onnx$`, `^downloading onnx/model.onnx_data$`)
	s.match(s.succeeds(latest), ` 3 8$`)
	s.match(s.succeeds("run hf:owner/repo@"+first+"/onnx/model.onnx x.npy"), ` 11 22$`)
	s.refuses(exitFailure, map[string]string{"run hf:owner/repo/absent.onnx": `absent.onnx.*404`})

	hub.Endpoint.Close()
	s.match(s.succeeds("inspect hf:owner/repo/onnx/model.onnx"), `runs every node`)
	s.set("HF_HUB_OFFLINE", "1")
	s.match(s.succeeds(latest), ` 3 8$`)
	s.refuses(exitFailure, map[string]string{"run hf:owner/repo/other.onnx": `other.onnx.*HF_HUB_OFFLINE`})
}

func TestReferences(t *testing.T) {
	s := newShell(t)
	hub := s.useHub()
	for _, branch := range []string{"main", "v1.0", "refs/pr/7", "feature/x"} {
		hub.Push(branch, map[string]string{"c@2x.onnx": string(tinyonnx.Pair())})
	}
	for _, revision := range []string{"", "@v1.0", "@refs/pr/7", "@feature%2Fx"} {
		s.match(s.succeeds("inspect hf:owner/repo"+revision+"/c@2x.onnx"), `runs every node`)
	}
	for _, reference := range []string{
		"hf:", "hf:a/b", "hf:a/b/", "hf:/a/b/c", "hf:a//c", "hf:a/b/../c", "hf:../b/c", "hf:a/b/.", "hf:a--b/c/d",
		"hf:a/b@/c", "hf:a/b@v1", "hf:a/b@../c", "hf:a/b@..%2F../c", "hf:a/b@%/c",
	} {
		s.refuses(exitUsage, map[string]string{"inspect " + reference: `hf:OWNER/REPO`})
	}
}

func TestADownloadThatIsStoppedLeavesNoModelAndNoLock(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("one process cannot interrupt another")
	}
	s := newShell(t)
	hub := s.useHub()
	hub.Push("main", map[string]string{"model.onnx": string(tinyonnx.Pair())})
	hub.Inject(func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasPrefix(r.URL.Path, "/store/") {
			return false
		}
		fmt.Fprint(w, "the start")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		return true
	})

	for signal, want := range map[os.Signal]string{
		os.Interrupt: `anylane: interrupted\nexit status 1`, os.Kill: `signal: killed`,
	} {
		cmd := s.command("bench hf:owner/repo/model.onnx")
		pipe, err := cmd.StderrPipe()
		s.check(err)
		s.check(cmd.Start())
		notes := bufio.NewReader(pipe)
		first, _ := notes.ReadString('\n')
		s.check(cmd.Process.Signal(signal))
		rest, _ := io.ReadAll(notes)
		s.match(fmt.Sprint(first, string(rest), cmd.Wait()), `\Adownloading model.onnx\n`+want)
	}

	hub.Inject(nil)
	s.match(s.succeeds("inspect hf:owner/repo/model.onnx"), `runs every node`)
}
