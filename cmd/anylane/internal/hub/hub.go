// Package hub presents one commit of a Hugging Face repository as a file system, whose files are downloaded when first
// opened. Its requests, its variables and the layout of its cache follow Python's huggingface_hub.
//
//	reference.go, settings.go   hf:OWNER/REPO/PATH, and the environment's variables
//	hub.go                      the file system, and resolving a revision to a commit
//	metadata.go, download.go    asking about a file, and fetching it with resumption and a checksum
//	client.go, stall.go         HTTP: retries, redirects and time-outs
//	cache.go                    the files on disk, and their locks
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// A Repository is an fs.FS of one commit. The first file to be opened decides which commit a branch or a tag stands
// for, so that a model's graph and its weights belong together.
type Repository struct {
	Settings
	ctx      context.Context // because fs.FS has no place for one
	base     *url.URL
	cache    cache
	revision string
	backoff  time.Duration // before the first retry

	mutex  sync.Mutex
	commit string // "" until the revision is resolved
}

// Open returns the repository and revision of a reference from Parse. Its downloads stop when ctx ends.
func Open(ctx context.Context, reference Reference, s Settings) (*Repository, error) {
	endpoint, err := url.Parse(cmp.Or(s.Endpoint, "https://huggingface.co"))
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "https" && endpoint.Scheme != "http" {
		return nil, errors.New("HF_ENDPOINT is not a URL such as https://huggingface.co")
	}

	// Two servers may have different files under one name.
	server := url.QueryEscape(endpoint.Host + strings.TrimRight(endpoint.Path, "/"))
	r := &Repository{
		Settings: s,
		ctx:      ctx,
		base:     endpoint.JoinPath(reference.Repository, "resolve"),
		cache:    newCache(filepath.Join(s.Cache, server), reference.Repository),
		revision: reference.Revision,
		backoff:  firstBackoff,
	}
	if commitSyntax.MatchString(r.revision) {
		r.commit = r.revision
	}
	return r, nil
}

// Open implements fs.FS.
func (r *Repository) Open(name string) (fs.File, error) {
	if !isLocal(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()

	var err error
	if r.commit == "" {
		err = r.resolve(name)
	} else {
		err = r.fetch(name)
	}
	if _, local := errors.AsType[*fs.PathError](err); local {
		err = fmt.Errorf("%w; set ANYLANE_CACHE to a folder that can be written", err)
	}
	if err != nil {
		return nil, fmt.Errorf("downloading %s: %w", r.address(cmp.Or(r.commit, r.revision), name).Redacted(), err)
	}
	return os.Open(r.cache.snapshotPath(r.commit, name))
}

var errOffline = errors.New("it is not in the cache, and HF_HUB_OFFLINE (or TRANSFORMERS_OFFLINE) forbids asking the server")

// resolve fixes the commit, and brings a file of it into the cache. Where the server cannot say what the revision
// stands for now, the commit that it last stood for serves, if the cache has the file.
func (r *Repository) resolve(name string) error {
	last := r.cache.readRef(r.revision)
	cached := r.cache.has(last, name)
	if r.Offline {
		r.commit = last
		return r.fetch(name)
	}

	retries := maxRetries
	if cached {
		retries = 0
	}
	m, err := r.describe(r.revision, name, retries)
	if err != nil {
		if !cached || errors.Is(err, fs.ErrNotExist) || r.ctx.Err() != nil {
			return err
		}
		r.notify("using the cached commit %s, since %q could not be looked up: %v", last, r.revision, err)
		r.commit = last
		return nil
	}

	if !r.cache.has(m.commit, name) {
		if err := r.download(m); err != nil {
			return err
		}
	}
	r.commit = m.commit
	return r.cache.writeRef(r.revision, m.commit)
}

// fetch brings a file of the commit into the cache.
func (r *Repository) fetch(name string) error {
	if r.cache.has(r.commit, name) {
		return nil
	}
	if r.Offline {
		return errOffline
	}

	m, err := r.describe(r.commit, name, maxRetries)
	if err != nil {
		return err
	}
	return r.download(m)
}
