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
	"testing/fstest"
	"time"

	"github.com/anylane/anylane/internal/testing/hubtest"
)

const weights = "the weights of a model"

type files = map[string]string

// A user has a hub whose main branch holds model.onnx, and an empty cache.
type user struct {
	*testing.T
	*hubtest.Hub
	settings
	ctx    context.Context
	commit string
}

func newUser(t *testing.T) *user {
	hub := hubtest.New(t)
	commit := hub.Push("main", files{"model.onnx": weights})
	return &user{t, hub, settings{endpoint: hub.URL, cacheFolder: t.TempDir()}, t.Context(), commit}
}

func (u *user) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u *user) open(revision string) *Repository {
	u.Helper()
	r, err := open(u.ctx, "owner/repo@"+revision, u.settings)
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
		"main": "main", "v1.0": "v1.0", "refs/pr/7": "refs/pr/7", "feature/x": "feature/x", u.commit: weights,
	} {
		for _, u.offline = range []bool{false, true} {
			u.reads(u.open(revision), "model.onnx", want)
		}
	}

	u.offline = false
	_ = u.fails(u.open("v2"), "model.onnx", "no such branch, tag or commit")
}

func TestOfflineAsksNothingAndMixesNothing(t *testing.T) {
	u := newUser(t)
	u.Push("main", files{"graph": "old graph", "data": "old data"})
	u.reads(u.open("main"), "data", "old data")
	u.Push("main", files{"graph": "new graph", "data": "new data"})
	u.reads(u.open("main"), "graph", "new graph")
	u.Requests()

	u.offline = true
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
	u.notes = func(message string) { notes = append(notes, message) }

	u.Inject(answer(http.StatusServiceUnavailable))
	u.reads(u.open("main"), "model.onnx", weights)
	u.asked("HEAD /mirror/owner/repo/resolve/main/model.onnx")

	u.Inject(nil)
	u.Push("main", nil)
	if err := u.fails(u.open("main"), "model.onnx", "404"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a file that the branch has lost gives %v", err)
	}

	u.Endpoint.Close()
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

	u.offline = true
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
	u.token = "secret"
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

func TestAnAbsentFileIsAskedForOnce(t *testing.T) {
	for _, isMirror := range []bool{false, true} {
		u := newUser(t)
		u.Inject(func(w http.ResponseWriter, r *http.Request) bool {
			return isMirror && strings.HasSuffix(r.URL.Path, ".json") && answer(http.StatusNotFound)(w, r)
		})
		for _, u.offline = range []bool{false, false, true} {
			r := u.open("main")
			u.reads(r, "model.onnx", weights)
			if err := u.fails(r, "1_Pooling/config.json", "404"); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("got %v", err)
			}
		}
		if n := strings.Count(strings.Join(u.Requests(), " "), "1_Pooling"); n != 1 {
			t.Errorf("it was asked for %d times", n)
		}
		// A file that was never asked for may well exist.
		if err := u.fails(u.open("main"), "modules.json", "HF_HUB_OFFLINE"); errors.Is(err, fs.ErrNotExist) {
			t.Errorf("got %v", err)
		}
	}
}

func TestFoldersAreListedAndDownloaded(t *testing.T) {
	u := newUser(t)
	u.Push("main", files{"config.json": "{}", "onnx/a.onnx": "a", "onnx/b.onnx": "b", "onnx.txt": "text"})
	r := u.open("main")
	if got, err := fs.Glob(r, "*/*.onnx"); err != nil || !slices.Equal(got, []string{"onnx/a.onnx", "onnx/b.onnx"}) {
		t.Errorf("got %q, %v", got, err)
	}
	u.Push("main", files{"config.json": "later"})

	folder, err := r.Download()
	u.check(err)
	if got, err := os.ReadFile(filepath.Join(folder, "config.json")); string(got) != "{}" {
		t.Errorf("got %q, %v", got, err)
	}
	u.offline = true
	for _, r := range []*Repository{r, u.open("main")} {
		entries, err := r.ReadDir(".")
		if err != nil || len(entries) != 3 || entries[1].Name() != "onnx" || !entries[1].IsDir() {
			t.Errorf("got %v, %v", entries, err)
		}
		if _, err := r.ReadDir("absent"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("got %v", err)
		}
	}
}

func TestARepositoryIsAFileSystem(t *testing.T) {
	u := newUser(t)
	u.Push("main", files{"config.json": "{}", "onnx/a.onnx": "a", "onnx/deep/b.onnx": "b"})
	copied := t.TempDir()
	r := u.open("main")
	u.check(os.CopyFS(copied, r))
	u.check(fstest.TestFS(os.DirFS(copied), "config.json", "onnx/a.onnx", "onnx/deep/b.onnx"))
	u.check(fstest.TestFS(r, "onnx/deep/b.onnx"))

	ref, err := os.Stat(r.cache.refPath("main"))
	u.check(err)
	if file, err := fs.Stat(r, "config.json"); err != nil || ref.Mode() != file.Mode() {
		t.Errorf("the ref has the mode %v, and a file has %v, %v", ref.Mode(), file, err)
	}
}

func TestPythonsListOfFilesServesWithoutTheServer(t *testing.T) {
	u := newUser(t)
	r := u.open("main")
	u.reads(r, "model.onnx", weights)
	tree := filepath.Join(r.cache.folder, "trees", u.commit+".json")
	u.check(makeParent(tree))
	u.check(os.WriteFile(tree, []byte(`{"format_version": 1, "files": {"model.onnx": {"size": 22}, "other.onnx": {}}}`), 0o666))

	u.Inject(answer(http.StatusServiceUnavailable))
	for _, u.offline = range []bool{false, true} {
		r := u.open("main")
		u.reads(r, "model.onnx", weights)
		_ = u.fails(r, "modules.json", "404")
		if entries, err := r.ReadDir("."); len(entries) != 2 {
			t.Errorf("got %v, %v", entries, err)
		}
	}
}

func TestWhatPythonHasDownloadedIsNotFetchedAgain(t *testing.T) {
	u := newUser(t)
	repository := filepath.Join(emptyEnvironment(t), ".cache/huggingface/hub/models--owner--repo")
	file := filepath.Join(repository, "snapshots", u.commit, "model.onnx")
	u.check(makeParent(file))
	u.check(os.WriteFile(file, []byte(weights), 0o666))
	t.Setenv("HF_ENDPOINT", u.URL)

	r, err := Open(t.Context(), "owner/repo", nil)
	u.check(err)
	u.reads(r, "model.onnx", weights)
	u.asked("HEAD /mirror/owner/repo/resolve/main/model.onnx")
}

func TestBadNamesAreRefused(t *testing.T) {
	u := newUser(t)
	for _, name := range []string{"", "a", "a/", "/a/b", "a/b/c", "../b", "a/..", "a--b/c", "a/b@", "a/b@..", "a/b@../../c"} {
		if _, err := open(t.Context(), name, u.settings); !errors.Is(err, fs.ErrInvalid) {
			t.Errorf("%q gives %v", name, err)
		}
	}
	_ = u.fails(u.open("main"), "../outside", "invalid")
	if _, err := open(t.Context(), "a/b", settings{endpoint: "no-scheme"}); err == nil {
		t.Error("an endpoint that is not a URL was taken")
	}
}
