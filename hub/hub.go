// Package hub presents one commit of a Hugging Face repository as a file system, whose files are downloaded when they are
// first opened. It is the only package of anylane that uses the network.
//
//	files, err := hub.Open(ctx, "Xenova/all-MiniLM-L6-v2")
//	model, err := anylane.LoadFS(files, "onnx/model.onnx")
//
// It shares the cache of Python's huggingface_hub, and reads the same environment variables: HF_HUB_CACHE, HF_HOME, HF_TOKEN,
// HF_ENDPOINT, HF_HUB_OFFLINE and the others that docs/hub.md lists.
package hub

// The files of this package:
//
//	hub.go                      the file system, and resolving a revision to a commit
//	listing.go                  its folders
//	options.go, environment.go  what the caller and the environment's variables set
//	metadata.go, download.go    asking about a file, and fetching it with resumption and a checksum
//	client.go, stall.go         HTTP: retries, redirects and time-outs
//	cache.go                    the files on disk, and their locks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// A Repository is an [fs.FS] of one commit. The first file to be opened decides which commit a branch or a tag stands
// for, so that a model's graph and its weights belong together. Many goroutines may use it at once.
type Repository struct {
	settings
	ctx            context.Context // because fs.FS has no place for one
	server         *url.URL
	cache          cache
	name, revision string
	backoff        time.Duration // before the first retry

	mutex         sync.Mutex
	commit        string   // "" until the revision is resolved
	isNews        bool     // the server has named the commit, and the cache has yet to be told
	isUnreachable bool     // the server could not name it, and the cache has
	listed        []string // the commit's files, once they have been asked for
}

var nameSyntax = regexp.MustCompile(`^[\w.-]+/[\w.-]+$`)

// Open returns the repository "OWNER/REPO" at its main branch, or "OWNER/REPO@REVISION" at a branch, a tag or a commit.
// It makes no request yet. Downloads stop when ctx ends.
func Open(ctx context.Context, repository string, options ...Option) (*Repository, error) {
	s, err := newSettings(options)
	if err != nil {
		return nil, err
	}
	return open(ctx, repository, s)
}

func open(ctx context.Context, repository string, s settings) (*Repository, error) {
	name, revision, hasRevision := strings.Cut(repository, "@")
	if !hasRevision {
		revision = "main"
	}
	// The cache joins the owner and the name with "--", which the hub therefore allows in neither.
	if !nameSyntax.MatchString(name) || strings.Contains(name, "--") || !isLocal(name) || !isLocal(revision) {
		return nil, fmt.Errorf("%w: %q is not of the form OWNER/REPO or OWNER/REPO@REVISION", fs.ErrInvalid, repository)
	}
	server, err := parseEndpoint(s.endpoint)
	if err != nil {
		return nil, err
	}

	r := &Repository{
		settings: s, ctx: ctx, server: server, cache: newCache(s.cacheFolder, name),
		name: name, revision: revision, backoff: firstBackoff,
	}
	if commitSyntax.MatchString(revision) {
		r.commit = revision
	}
	return r, nil
}

// isLocal reports whether a slash-separated name stays below the folder that it is joined to.
func isLocal(name string) bool {
	_, err := filepath.Localize(name)
	return err == nil && name != "."
}

// String returns "OWNER/REPO".
func (r *Repository) String() string { return r.name }

// Open downloads a file, unless the cache has it, and opens it there. If the commit has no such file, the error matches
// [fs.ErrNotExist]. A folder other than "." can be opened once a folder has been listed, as [fs.WalkDir] does first.
func (r *Repository) Open(name string) (fs.File, error) {
	if r.isFolder(name) {
		return &openFolder{entry: entry{r, name, true}}, nil
	}
	folder, err := r.Download(name)
	if err != nil {
		return nil, err
	}
	return os.Open(filepath.Join(folder, name))
}

// Download brings files into the cache, and returns the commit's folder there, for code that wants paths. With no names it
// brings every file.
func (r *Repository) Download(names ...string) (folder string, err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if len(names) == 0 {
		names, err = r.list()
		if err != nil {
			return "", err
		}
	}

	for _, name := range names {
		if !isLocal(name) {
			return "", &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
		}
		if r.commit == "" {
			err = r.resolve(name)
		} else {
			err = r.fetch(name)
		}
		if err == nil && r.isNews { // until it has a file of the new commit, the cache keeps the old one for use offline
			err, r.isNews = withCacheRemedy(r.cache.writeRef(r.revision, r.commit)), false
		}
		if err != nil {
			return "", fmt.Errorf("downloading %s: %w", r.address(cmp.Or(r.commit, r.revision), name).Redacted(), err)
		}
	}
	return r.cache.snapshotPath(r.commit, "."), nil
}

var errOffline = errors.New("it is not in the cache, and HF_HUB_OFFLINE (or TRANSFORMERS_OFFLINE) forbids asking the server; " +
	"load the model once online")

// resolve fixes the commit, and brings a file of it into the cache. Where the server cannot say what the revision
// stands for now, the commit that it last stood for serves, if the cache knows about the file.
func (r *Repository) resolve(name string) error {
	last := r.cache.readRef(r.revision)
	isKnown := r.cache.has(last, name) || r.lacks(last, name)
	if r.offline {
		r.commit = last
		return r.fetch(name)
	}

	retries := maxRetries
	if isKnown {
		retries = 0
	}
	m, err := r.describe(r.revision, name, retries)
	if errors.Is(err, fs.ErrNotExist) && m.commit != "" {
		r.commit, r.isNews = m.commit, true
		r.cache.noteAbsent(m.commit, name)
	}
	if err != nil {
		if !isKnown || errors.Is(err, fs.ErrNotExist) || r.ctx.Err() != nil {
			return err
		}
		r.notify("using the cached commit %s, since %q could not be looked up: %v", last, r.revision, err)
		r.commit, r.isUnreachable = last, true
		return r.fetch(name)
	}

	if !r.cache.has(m.commit, name) {
		if err := r.download(m); err != nil {
			return withCacheRemedy(err)
		}
	}
	r.commit, r.isNews = m.commit, true
	return nil
}

// fetch brings a file of the commit into the cache.
func (r *Repository) fetch(name string) error {
	switch {
	case r.cache.has(r.commit, name):
		return nil
	case r.lacks(r.commit, name):
		return errAbsent
	case r.offline:
		return errOffline
	}

	m, err := r.describe(r.commit, name, maxRetries)
	if errors.Is(err, fs.ErrNotExist) {
		r.noteAbsent(m, name)
	}
	if err != nil {
		return err
	}
	return withCacheRemedy(r.download(m))
}

// noteAbsent keeps a 404 for a file of the commit. One that does not name the commit comes from a mirror, which may hold only some
// of the files. It therefore counts for that server alone, and only if the server has given another file of the commit.
func (r *Repository) noteAbsent(m metadata, name string) {
	if m.commit == r.commit {
		r.cache.noteAbsent(r.commit, name)
	} else if _, err := os.Stat(r.cache.snapshotPath(r.commit, ".")); err == nil {
		r.cache.noteAbsent(r.commit+"@"+serverName(r.server), name)
	}
}

// lacks reports whether a commit is known not to have a file.
func (r *Repository) lacks(commit, name string) bool {
	if commit == "" {
		return false
	}
	if r.offline || r.isUnreachable { // the list may be a mirror's, so that a server which answers is asked
		if tree := r.cache.readTree(commit); tree != nil && !slices.Contains(tree, name) {
			return true
		}
	}
	return r.cache.lacks(commit, name) || r.cache.lacks(commit+"@"+serverName(r.server), name)
}

// withCacheRemedy also hides the cause of a failure on disk, which must not pass for a file that the repository lacks.
func withCacheRemedy(err error) error {
	if _, isLocal := errors.AsType[*fs.PathError](err); isLocal {
		return errors.New(err.Error() + "; set HF_HUB_CACHE to a folder that can be written")
	}
	return err
}
