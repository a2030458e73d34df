package hub

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"time"
)

// maxListingBytes is enough for the 100,000 files to which the hub limits a repository.
const maxListingBytes = 64 << 20

// ReadDir lists a folder of the commit, and downloads no file. Without the server it lists what the cache knows of.
func (r *Repository) ReadDir(folder string) ([]fs.DirEntry, error) {
	r.mutex.Lock()
	names, err := r.list()
	r.mutex.Unlock()
	if err != nil {
		return nil, err
	}

	var entries []fs.DirEntry
	for _, name := range names {
		rest, isInside := strings.CutPrefix(name, folder+"/")
		if isInside || folder == "." {
			child, _, isFolder := strings.Cut(rest, "/")
			entries = append(entries, entry{r, path.Join(folder, child), isFolder})
		}
	}
	if entries == nil && folder != "." {
		return nil, &fs.PathError{Op: "readdir", Path: folder, Err: fs.ErrNotExist}
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return cmp.Compare(a.Name(), b.Name()) })
	return slices.Compact(entries), nil
}

// list returns the path of every file of the commit. The caller holds the mutex.
func (r *Repository) list() (names []string, err error) {
	switch {
	case r.listed != nil:
	case r.offline || r.isUnreachable:
		r.listed, err = r.listCached()
	default:
		r.listed, err = r.listRemote()
	}
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", r.name, err)
	}
	return r.listed, nil
}

func (r *Repository) listCached() (names []string, err error) {
	r.commit = cmp.Or(r.commit, r.cache.readRef(r.revision))
	if r.commit == "" {
		return nil, errOffline
	}
	if tree := r.cache.readTree(r.commit); tree != nil {
		return slices.DeleteFunc(tree, func(name string) bool { return !isLocal(name) }), nil
	}
	err = fs.WalkDir(os.DirFS(r.cache.snapshotPath(r.commit, ".")), ".", func(name string, _ fs.DirEntry, err error) error {
		if r.cache.has(r.commit, name) {
			names = append(names, name)
		}
		return err
	})
	return names, err
}

func (r *Repository) listRemote() (names []string, err error) {
	address := r.server.JoinPath("api/models", r.name, "revision", url.PathEscape(cmp.Or(r.commit, r.revision)))
	response, err := r.send(request{method: http.MethodGet, address: address, retries: maxRetries})
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, refusal(response)
	}

	var listing struct {
		Commit string `json:"sha"`
		Files  []struct {
			Name string `json:"rfilename"`
		} `json:"siblings"`
	}
	err = json.NewDecoder(io.LimitReader(response.Body, maxListingBytes)).Decode(&listing)
	if err != nil || !commitSyntax.MatchString(listing.Commit) || r.commit != "" && listing.Commit != r.commit {
		return nil, errors.New("the server's answer is no listing of the commit; check HF_ENDPOINT")
	}
	for _, file := range listing.Files {
		if isLocal(file.Name) {
			names = append(names, file.Name)
		}
	}
	if r.commit == "" {
		r.commit, r.isNews = listing.Commit, true
	}
	return names, nil
}

// An entry is a file or a folder in a listing.
type entry struct {
	repository *Repository
	path       string
	isFolder   bool
}

func (e entry) Name() string { return path.Base(e.path) }
func (e entry) IsDir() bool  { return e.isFolder }

func (e entry) Type() fs.FileMode {
	if e.isFolder {
		return fs.ModeDir
	}
	return 0
}

// Info downloads a file, since a listing has no sizes.
func (e entry) Info() (fs.FileInfo, error) {
	if e.isFolder {
		return folderInfo{e}, nil
	}
	return fs.Stat(e.repository, e.path)
}

type folderInfo struct{ entry }

func (folderInfo) Size() int64        { return 0 }
func (folderInfo) Mode() fs.FileMode  { return fs.ModeDir | 0o555 }
func (folderInfo) ModTime() time.Time { return time.Time{} }
func (folderInfo) Sys() any           { return nil }

// isFolder makes no request, so that looking for a file costs no listing.
func (r *Repository) isFolder(name string) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return name == "." || slices.ContainsFunc(r.listed, func(file string) bool { return strings.HasPrefix(file, name+"/") })
}

// An openFolder is an fs.ReadDirFile.
type openFolder struct {
	entry
	read int // entries so far
}

func (f *openFolder) Stat() (fs.FileInfo, error) { return f.Info() }
func (f *openFolder) Close() error               { return nil }

func (f *openFolder) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: f.path, Err: errors.New("it is a folder")}
}

func (f *openFolder) ReadDir(n int) ([]fs.DirEntry, error) {
	entries, err := f.repository.ReadDir(f.path)
	if err != nil {
		return nil, err
	}
	entries = entries[f.read:]
	if n > 0 && len(entries) == 0 {
		return nil, io.EOF
	}
	if n > 0 {
		entries = entries[:min(n, len(entries))]
	}
	f.read += len(entries)
	return entries, nil
}
