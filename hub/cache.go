package hub

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"
)

// lockInterval is how often a process looks whether another has finished a download.
const lockInterval = 100 * time.Millisecond

// A cache holds one repository, in the layout of huggingface_hub:
//
//	models--OWNER--REPO/refs/REVISION          the commit that a branch or a tag last stood for
//	models--OWNER--REPO/blobs/HASH             a file's contents, with ".incomplete" added until they are whole
//	models--OWNER--REPO/snapshots/COMMIT/PATH  a symbolic link to a blob
//	models--OWNER--REPO/.no_exist/COMMIT/PATH  an empty file, which says that the commit has no such file
//	models--OWNER--REPO/trees/COMMIT.json      the list of a commit's files, which only Python writes
//	.locks/models--OWNER--REPO/HASH.lock       held while that blob, or a link to it, is made
//
// Whatever has its final name is whole, so that reading takes no lock.
type cache struct{ folder, locks string }

func newCache(root, repository string) cache {
	name := "models--" + strings.ReplaceAll(repository, "/", "--")
	return cache{folder: filepath.Join(root, name), locks: filepath.Join(root, ".locks", name)}
}

func (c cache) refPath(revision string) string { return filepath.Join(c.folder, "refs", revision) }

func (c cache) blobPath(hash string) string { return filepath.Join(c.folder, "blobs", hash) }

func (c cache) snapshotPath(commit, name string) string {
	return filepath.Join(c.folder, "snapshots", commit, name)
}

// has reports whether a file of a commit is here. Nothing is here for the commit "".
func (c cache) has(commit, name string) bool {
	return commit != "" && isFile(c.snapshotPath(commit, name))
}

func (c cache) absencePath(commit, name string) string {
	return filepath.Join(c.folder, ".no_exist", commit, name)
}

func (c cache) lacks(commit, name string) bool { return isFile(c.absencePath(commit, name)) }

// noteAbsent spares later requests, and lets a model with optional files load offline. A cache that is read-only goes without.
func (c cache) noteAbsent(commit, name string) {
	path := c.absencePath(commit, name)
	if makeParent(path) == nil {
		_ = os.WriteFile(path, nil, 0o666)
	}
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// readRef returns the commit that a revision last stood for, or "".
func (c cache) readRef(revision string) string {
	commit, err := os.ReadFile(c.refPath(revision))
	if err != nil || !commitSyntax.Match(commit) {
		return ""
	}
	return string(commit)
}

func (c cache) writeRef(revision, commit string) error {
	if c.readRef(revision) == commit {
		return nil // so that a cache that is up to date may be read-only
	}
	path := c.refPath(revision)
	if err := makeParent(path); err != nil {
		return err
	}
	// The atomic write keeps a file's mode, and would give a new file one that only its owner can read.
	file, err := os.OpenFile(path, os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), atomic.WriteFile(path, strings.NewReader(commit)))
}

// readTree returns the files of a commit, if Python has kept their list, or else nil.
func (c cache) readTree(commit string) []string {
	var tree struct {
		Version int                 `json:"format_version"`
		Files   map[string]struct{} `json:"files"`
	}
	data, err := os.ReadFile(filepath.Join(c.folder, "trees", commit+".json"))
	if err != nil || json.Unmarshal(data, &tree) != nil || tree.Version != 1 {
		return nil
	}
	return slices.Sorted(maps.Keys(tree.Files))
}

// lock takes the lock of a blob, and calls waiting first if another has it. The system frees the lock of a process that
// is killed.
func (c cache) lock(ctx context.Context, hash string, waiting func()) (*flock.Flock, error) {
	lock := flock.New(filepath.Join(c.locks, hash+".lock"), flock.SetPermissions(0o666))
	if err := makeParent(lock.Path()); err != nil {
		return nil, err
	}

	locked, err := lock.TryLock()
	if err == nil && !locked {
		waiting()
		_, err = lock.TryLockContext(ctx, lockInterval)
	}
	return lock, err
}

// link puts a blob into a snapshot.
func (c cache) link(hash, commit, name string) error {
	blob, link := c.blobPath(hash), c.snapshotPath(commit, name)
	target, err := filepath.Rel(filepath.Dir(link), blob)
	if err != nil {
		return err
	}
	if err := makeParent(link); err != nil {
		return err
	}

	if !isFile(link) {
		_ = os.Remove(link) // a link whose blob was deleted
	}
	err = os.Symlink(target, link)
	if err == nil || errors.Is(err, fs.ErrExist) && isFile(link) {
		return nil
	}
	// Windows allows symbolic links only in developer mode, and FAT has none.
	return os.Rename(blob, link)
}

func makeParent(path string) error { return os.MkdirAll(filepath.Dir(path), 0o777) }
