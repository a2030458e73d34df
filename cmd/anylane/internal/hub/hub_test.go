package hub

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anylane/anylane/cmd/anylane/internal/hub/hubtest"
)

const weights = "the weights of a model"

type files = map[string]string

// A user has a hub whose main branch holds model.onnx, and an empty cache.
type user struct {
	*testing.T
	*hubtest.Hub
	Settings
	ctx    context.Context
	commit string
}

func newUser(t *testing.T) *user {
	hub := hubtest.New(t)
	commit := hub.Push("main", files{"model.onnx": weights})
	return &user{t, hub, Settings{Endpoint: hub.URL, Cache: t.TempDir()}, t.Context(), commit}
}

func (u *user) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u *user) open(revision string) *Repository {
	u.Helper()
	r, err := Open(u.ctx, Reference{Repository: "owner/repo", Revision: revision}, u.Settings)
	u.check(err)
	r.backoff = time.Microsecond
	return r
}

func (u *user) reads(r *Repository, name, want string) {
	u.Helper()
	if got, err := fs.ReadFile(r, name); string(got) != want || err != nil {
		u.Errorf("%s: got %q, %v; want %q", name, got, err, want)
	}
}

func (u *user) fails(r *Repository, name, want string) error {
	u.Helper()
	_, err := fs.ReadFile(r, name)
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "signature") {
		u.Errorf("%s: got the error %v, want %q", name, err, want)
	}
	return err
}

func (u *user) asked(want ...string) {
	u.Helper()
	if got := u.Requests(); !slices.Equal(got, want) {
		u.Errorf("the requests were %q, want %q", got, want)
	}
}

// stored lists the files in the repository's folder of the cache.
func (u *user) stored() (names []string) {
	_ = fs.WalkDir(os.DirFS(u.open("main").cache.folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	})
	return names
}

func atStore(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/store/") }

func answer(status int) hubtest.Fault {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(status)
		return true
	}
}

func TestAFileIsDownloadedOnce(t *testing.T) {
	const name, resolve = "onnx/50% é#.onnx", " /mirror/owner/repo/resolve/"
	const escaped = "/onnx/50%25%20%C3%A9%23.onnx"
	u := newUser(t)
	commit := u.Push("main", files{name: weights})

	u.reads(u.open("main"), name, weights)
	u.asked("HEAD"+resolve+"main"+escaped, "GET"+resolve+commit+escaped, "GET /store/"+hubtest.Hash(weights))
	want := []string{"blobs/" + hubtest.Hash(weights), "refs/main", "snapshots/" + commit + "/" + name}
	if got := u.stored(); !slices.Equal(got, want) && !slices.Equal(got, want[1:]) { // the latter without symbolic links
		t.Errorf("the cache has %q, want %q", got, want)
	}

	u.reads(u.open("main"), name, weights)
	u.asked("HEAD" + resolve + "main" + escaped)
	u.reads(u.open(commit), name, weights)
	u.asked()
}

func TestEveryFileIsOfOneCommit(t *testing.T) {
	u := newUser(t)
	push := func(version string) { u.Push("main", files{"graph": version + " graph", "data": version + " data"}) }

	push("first")
	first := u.open("main")
	u.reads(first, "graph", "first graph")
	push("second")
	u.reads(first, "data", "first data")

	// The cache now has the second graph without its data.
	u.reads(u.open("main"), "graph", "second graph")
	push("third")
	third := u.open("main")
	u.reads(third, "graph", "third graph")
	u.reads(third, "data", "third data")

	push("fourth")
	u.Inject(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodGet {
			push("fifth")
		}
		return false
	})
	fourth := u.open("main")
	u.reads(fourth, "graph", "fourth graph")
	u.reads(fourth, "data", "fourth data")
}

func TestRevisions(t *testing.T) {
	u := newUser(t)
	for _, branch := range []string{"main", "v1.0", "refs/pr/7", "feature/x"} {
		u.Push(branch, files{"model.onnx": branch})
	}
	for revision, want := range map[string]string{
		"": "main", "@v1.0": "v1.0", "@refs/pr/7": "refs/pr/7", "@feature%2Fx": "feature/x", "@" + u.commit: weights,
	} {
		reference, err := Parse("hf:owner/repo" + revision + "/model.onnx")
		u.check(err)
		for _, u.Offline = range []bool{false, true} {
			u.reads(u.open(reference.Revision), reference.File, want)
		}
	}

	u.Offline = false
	_ = u.fails(u.open("v2"), "model.onnx", "no such branch, tag or commit")
	if reference, err := Parse("hf:a/b/c@2x.onnx"); err != nil || reference != (Reference{"a/b", "main", "c@2x.onnx"}) {
		t.Errorf("got %+v, %v", reference, err)
	}
}

func TestOfflineAsksNothingAndMixesNothing(t *testing.T) {
	u := newUser(t)
	u.Push("main", files{"graph": "old graph", "data": "old data"})
	u.reads(u.open("main"), "data", "old data")
	u.Push("main", files{"graph": "new graph", "data": "new data"})
	u.reads(u.open("main"), "graph", "new graph")
	u.Requests()

	u.Offline = true
	r := u.open("main")
	u.reads(r, "graph", "new graph")
	_ = u.fails(r, "data", "HF_HUB_OFFLINE")
	_ = u.fails(u.open("other"), "graph", "HF_HUB_OFFLINE")
	u.asked()
}

func TestTheCacheServesWhenTheServerCannot(t *testing.T) {
	u := newUser(t)
	u.reads(u.open("main"), "model.onnx", weights)
	u.Requests()
	var notes []string
	u.Notify = func(message string) { notes = append(notes, message) }

	u.Inject(answer(http.StatusServiceUnavailable))
	u.reads(u.open("main"), "model.onnx", weights)
	u.asked("HEAD /mirror/owner/repo/resolve/main/model.onnx")

	u.Inject(nil)
	u.Push("main", nil)
	if err := u.fails(u.open("main"), "model.onnx", "404"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a file that the branch has lost gives %v", err)
	}

	u.Hub.Endpoint.Close()
	u.reads(u.open("main"), "model.onnx", weights)
	if len(notes) != 2 || !strings.Contains(notes[1], "cached commit "+u.commit) {
		t.Errorf("the notes are %q", notes)
	}
}

func TestADamagedCacheIsMended(t *testing.T) {
	u := newUser(t)
	r := u.open("main")
	u.reads(r, "model.onnx", weights)
	u.check(os.RemoveAll(filepath.Join(r.cache.folder, "blobs")))
	u.check(os.WriteFile(r.cache.refPath("main"), []byte("../.."), 0o666))
	u.reads(u.open("main"), "model.onnx", weights)

	u.Offline = true
	u.reads(u.open("main"), "model.onnx", weights)
}

func TestATagThatIsNoHashNamesNoBlob(t *testing.T) {
	u := newUser(t)
	u.Inject(func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("X-Repo-Commit", u.commit)
		w.Header().Set("ETag", `"../../same"`)
		fmt.Fprint(w, filepath.Base(r.URL.Path))
		return true
	})
	r := u.open("main")
	u.reads(r, "a", "a")
	u.reads(r, "b", "b")
}

func TestTheTokenStaysWithTheEndpoint(t *testing.T) {
	u := newUser(t)
	u.Token = "secret"
	u.Inject(func(w http.ResponseWriter, r *http.Request) bool {
		token := r.Header.Get("Authorization")
		switch {
		case atStore(r) && token != "":
			t.Errorf("the store was sent %q", token)
		case !atStore(r) && token != "Bearer secret":
			w.WriteHeader(http.StatusUnauthorized)
			return true
		case !atStore(r) && r.URL.RawQuery == "": // as for a repository that was renamed
			http.Redirect(w, r, r.URL.Path+"?renamed", http.StatusTemporaryRedirect)
			return true
		}
		return false
	})
	u.reads(u.open("main"), "model.onnx", weights)
}

func TestBadNamesAreRefused(t *testing.T) {
	for _, reference := range []string{
		"hf:", "hf:a/b", "hf:a/b/", "hf:/a/b/c", "hf:a//c", "hf:a/b/../c", "hf:../b/c", "hf:a/b/.", "hf:a--b/c/d",
		"hf:a/b@/c", "hf:a/b@v1", "hf:a/b@../c", "hf:a/b@..%2F../c", "hf:a/b@%/c",
	} {
		if _, err := Parse(reference); err == nil {
			t.Errorf("%q was taken", reference)
		}
	}
	u := newUser(t)
	_ = u.fails(u.open("main"), "../outside", "invalid")
	if _, err := Open(t.Context(), Reference{}, Settings{Endpoint: "no-scheme"}); err == nil {
		t.Error("an endpoint that is not a URL was taken")
	}
}
