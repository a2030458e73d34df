// Package hub presents a Hugging Face repository as a file system, whose files are downloaded when first opened.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// Prefix starts a reference to a file in a repository.
const Prefix = "hf:"

// Settings say where files come from and where they are kept.
type Settings struct {
	Endpoint string // "" for huggingface.co
	Token    string // only ever sent to the endpoint itself
	Cache    string
	// Watch, which may be nil, is called as a download starts, with a size of -1 if that is unknown. What it returns is
	// given the bytes as they come, and then closed.
	Watch func(name string, size int64) io.WriteCloser
}

// A Repository is an fs.FS of the main branch. A file that is in the cache is used without asking the server.
type Repository struct {
	Settings
	ctx    context.Context // because fs.FS has no place for one
	base   *url.URL
	folder string
}

// Split takes "hf:OWNER/REPO/PATH" apart into "OWNER/REPO" and "PATH".
func Split(reference string) (repository, file string, err error) {
	rest := strings.TrimPrefix(reference, Prefix)
	parts := strings.SplitN(rest, "/", 3)
	if _, err := filepath.Localize(rest); err != nil || len(parts) < 3 {
		return "", "", fmt.Errorf("%q is not of the form %sOWNER/REPO/PATH", reference, Prefix)
	}
	return parts[0] + "/" + parts[1], parts[2], nil
}

// Open returns a repository that Split has named. Its downloads stop when ctx ends.
func Open(ctx context.Context, repository string, s Settings) (*Repository, error) {
	endpoint, err := url.Parse(cmp.Or(s.Endpoint, "https://huggingface.co"))
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "https" && endpoint.Scheme != "http" {
		return nil, errors.New("HF_ENDPOINT is not a URL such as https://huggingface.co")
	}
	// Two servers may have different files under one name.
	server := url.QueryEscape(endpoint.Host + strings.TrimRight(endpoint.Path, "/"))
	return &Repository{
		Settings: s, ctx: ctx,
		base:   endpoint.JoinPath(escape(repository), "resolve", "main"),
		folder: filepath.Join(s.Cache, server, filepath.FromSlash(repository)),
	}, nil
}

func escape(path string) string { return (&url.URL{Path: path}).EscapedPath() }

// Open implements fs.FS.
func (r *Repository) Open(name string) (fs.File, error) {
	local, err := filepath.Localize(name)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	local = filepath.Join(r.folder, local)
	if _, err := os.Stat(local); err != nil {
		address := r.base.JoinPath(escape(name))
		if err := r.download(address, name, local); err != nil {
			return nil, fmt.Errorf("downloading %s: %w", address.Redacted(), err)
		}
	}
	return os.Open(local)
}
