package hub

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
)

const contents = "the weights"

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func whole(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, contents) }

func fetch(ctx context.Context, s Settings, name string) (string, error) {
	repository, err := Open(ctx, "owner/repo", s)
	if err != nil {
		return "", err
	}
	data, err := fs.ReadFile(repository, name)
	return string(data), err
}

func cached(folder string) (files []string) {
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return err
	})
	return files
}

func TestAFileIsDownloadedOnce(t *testing.T) {
	requests := make(chan string, 2)
	s := Settings{Cache: t.TempDir(), Endpoint: serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests <- r.URL.Path
		whole(w, r)
	}) + "/mirror/"}
	for range 2 {
		if got, err := fetch(t.Context(), s, "onnx/50% é#.onnx"); got != contents || err != nil {
			t.Fatalf("got %q, %v", got, err)
		}
	}
	if path := <-requests; path != "/mirror/owner/repo/resolve/main/onnx/50% é#.onnx" || len(requests) > 0 {
		t.Errorf("asked for %q, and %d more times", path, len(requests))
	}
}

func TestTheTokenStaysWithTheEndpoint(t *testing.T) {
	store := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if token := r.Header.Get("Authorization"); token != "" {
			t.Errorf("the store was sent %q", token)
		}
		whole(w, r)
	})
	endpoint := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer secret":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path != "/renamed":
			http.Redirect(w, r, "/renamed", http.StatusTemporaryRedirect)
		default:
			w.Header().Set("X-Linked-Etag", fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(contents))))
			http.Redirect(w, r, store, http.StatusFound)
		}
	})
	got, err := fetch(t.Context(), Settings{Endpoint: endpoint, Token: "secret", Cache: t.TempDir()}, "model.onnx")
	if got != contents || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAFailedDownloadLeavesNothing(t *testing.T) {
	store := serve(t, whole)
	for want, handler := range map[string]http.HandlerFunc{
		"unexpected EOF": func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", "1000")
			whole(w, r)
		},
		"did not finish": func(w http.ResponseWriter, r *http.Request) { // in chunks
			whole(w, r)
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		},
		"neither a length": func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Transfer-Encoding", "identity")
			whole(w, r)
		},
		"checksum is wrong": func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Linked-Etag", strings.Repeat("0", 64))
			http.Redirect(w, r, store, http.StatusFound)
		},
		"too many redirects": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/", http.StatusFound)
		},
		"web page":     func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") },
		"set HF_TOKEN": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) },
		"404":          http.NotFound,
	} {
		s := Settings{Endpoint: serve(t, handler), Cache: t.TempDir()}
		if _, err := fetch(t.Context(), s, "model.onnx"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if files := cached(s.Cache); files != nil {
			t.Errorf("%s: left %q", want, files)
		}
	}
}

// An interrupter is a watcher that cancels the download at its first bytes.
type interrupter func()

func (cancel interrupter) Write(p []byte) (int, error) {
	cancel()
	return len(p), nil
}

func (interrupter) Close() error { return nil }

func TestAnInterruptedDownloadLeavesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s := Settings{
		Cache: t.TempDir(), Watch: func(string, int64) io.WriteCloser { return interrupter(cancel) },
		Endpoint: serve(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", "1000")
			whole(w, r)
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}),
	}
	if _, err := fetch(ctx, s, "model.onnx"); err == nil || cached(s.Cache) != nil {
		t.Errorf("got %v, and the files %q", err, cached(s.Cache))
	}
}

func TestBadNamesAreRefused(t *testing.T) {
	for _, reference := range []string{"hf:", "hf:a/b", "hf:a/b/", "hf:/a/b/c", "hf:a//c", "hf:a/b/../c", "hf:../b/c"} {
		if _, _, err := Split(reference); err == nil {
			t.Errorf("%q was taken", reference)
		}
	}
	s := Settings{Endpoint: serve(t, whole), Cache: t.TempDir()}
	if _, err := fetch(t.Context(), s, "../outside"); err == nil {
		t.Error("a file outside the repository was opened")
	}
	if _, err := Open(t.Context(), "owner/repo", Settings{Endpoint: "no-scheme"}); err == nil {
		t.Error("an endpoint that is not a URL was taken")
	}
}
