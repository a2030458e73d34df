// Package hubtest serves a repository as the Hugging Face hub does, for tests.
package hubtest

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"
)

// A Hub has the one repository owner/repo. It redirects to a store on another port for the contents of a file.
type Hub struct {
	URL      string
	Endpoint *httptest.Server

	mutex    sync.Mutex
	refs     map[string]string
	commits  map[string]map[string]string
	blobs    map[string]string
	requests []string
	fault    Fault
}

// A Fault may answer a request in the place of the hub or the store, and reports whether it has.
type Fault func(w http.ResponseWriter, r *http.Request) bool

// New starts a hub that has no commits.
func New(t testing.TB) *Hub {
	h := &Hub{refs: map[string]string{}, commits: map[string]map[string]string{}, blobs: map[string]string{}}
	store := h.start(t, map[string]http.HandlerFunc{"/store/{hash}": h.serveBlob})
	h.Endpoint = h.start(t, map[string]http.HandlerFunc{
		"/mirror/api/models/owner/repo/revision/{revision}": h.serveListing,
		"/mirror/owner/repo/resolve/{revision}/{name...}": func(w http.ResponseWriter, r *http.Request) {
			h.redirect(w, r, store.URL)
		},
	})
	h.URL = h.Endpoint.URL + "/mirror/"
	return h
}

func (h *Hub) start(t testing.TB, handlers map[string]http.HandlerFunc) *httptest.Server {
	routes := http.NewServeMux()
	for pattern, handler := range handlers {
		routes.Handle(pattern, handler)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.mutex.Lock()
		h.requests = append(h.requests, r.Method+" "+r.URL.EscapedPath())
		fault := h.fault
		h.mutex.Unlock()

		if fault == nil || !fault(w, r) {
			routes.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server
}

// Push moves a branch to a new commit, which has these files by name, and returns the commit.
func (h *Hub) Push(branch string, files map[string]string) string {
	h.mutex.Lock()
	defer h.mutex.Unlock()

	commit := fmt.Sprintf("%040x", len(h.commits)+1)
	h.commits[commit] = files
	h.refs[branch] = commit
	h.refs[commit] = commit
	for _, contents := range files {
		h.blobs[Hash(contents)] = contents
	}
	return commit
}

// Inject puts a fault, or with nil none, before every later request.
func (h *Hub) Inject(fault Fault) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.fault = fault
}

// Requests returns the method and the path of each request since the last call.
func (h *Hub) Requests() []string {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	requests := h.requests
	h.requests = nil
	return requests
}

// Hash returns the name of some contents, in the store and in a cache.
func Hash(contents string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(contents))) }

func (h *Hub) redirect(w http.ResponseWriter, r *http.Request, store string) {
	h.mutex.Lock()
	commit := h.refs[r.PathValue("revision")]
	contents, found := h.commits[commit][r.PathValue("name")]
	h.mutex.Unlock()

	switch {
	case commit == "":
		w.Header().Set("X-Error-Code", "RevisionNotFound")
		w.WriteHeader(http.StatusNotFound)
	case !found:
		w.Header().Set("X-Error-Code", "EntryNotFound")
		w.Header().Set("X-Repo-Commit", commit)
		w.WriteHeader(http.StatusNotFound)
	default:
		w.Header().Set("X-Repo-Commit", commit)
		w.Header().Set("X-Linked-Etag", strconv.Quote(Hash(contents)))
		w.Header().Set("X-Linked-Size", strconv.Itoa(len(contents)))
		http.Redirect(w, r, store+"/store/"+Hash(contents)+"?signature=private", http.StatusFound)
	}
}

func (h *Hub) serveListing(w http.ResponseWriter, r *http.Request) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	commit := h.refs[r.PathValue("revision")]
	var siblings []map[string]string
	for name := range h.commits[commit] {
		siblings = append(siblings, map[string]string{"rfilename": name})
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"sha": commit, "siblings": siblings})
}

func (h *Hub) serveBlob(w http.ResponseWriter, r *http.Request) {
	h.mutex.Lock()
	contents := h.blobs[r.PathValue("hash")]
	h.mutex.Unlock()

	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader([]byte(contents)))
}
