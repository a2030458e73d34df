package clcache

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/anylane/anylane/opencl"
)

// maxCachedBytes bounds the programs on disk. One takes 20 to 500 KB, so that this is enough for a hundred models.
const maxCachedBytes = 256 << 20

func (f Dir) programsPath() string { return filepath.Join(string(f), "programs") }

// Checksum covers the key too, so that a sound file under the wrong name is refused like a damaged one.
func Checksum(key string, binary []byte) []byte {
	sum := sha256.Sum256(slices.Concat([]byte(key), binary))
	return sum[:]
}

// loadProgram returns a binary, or nil if none is there or it is damaged.
func (f Dir) loadProgram(key string) []byte {
	if f == "" {
		return nil
	}
	path := filepath.Join(f.programsPath(), key)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxCachedBytes {
		return nil
	}
	file, _ := os.ReadFile(path)
	if len(file) <= sha256.Size || !bytes.Equal(file[:sha256.Size], Checksum(key, file[sha256.Size:])) {
		return nil
	}
	_ = os.Chtimes(path, time.Time{}, time.Now()) // for prune
	return file[sha256.Size:]
}

// storeProgram keeps a program if it can. Failing costs the next process some time and nothing else.
func (f Dir) storeProgram(key string, program *opencl.Program) {
	if f == "" {
		return
	}
	binary, err := program.Binary()
	if err == nil && WriteAtomically(filepath.Join(f.programsPath(), key),
		append(Checksum(key, binary), binary...)) == nil {
		f.prune(maxCachedBytes)
	}
}

// prune removes the programs that were used longest ago, until the rest take at most the given bytes.
func (f Dir) prune(budget int64) {
	entries, _ := os.ReadDir(f.programsPath())
	var files []fs.FileInfo
	for _, entry := range entries {
		// The folder is the user's choice, so only what starts with a digest is taken to be ours.
		_, err := hex.DecodeString(entry.Name()[:min(len(entry.Name()), 32)])
		if info, _ := entry.Info(); err == nil && len(entry.Name()) >= 32 && info != nil && info.Mode().IsRegular() {
			files = append(files, info)
		}
	}

	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, file := range files {
		budget -= file.Size()
		if budget < 0 {
			_ = os.Remove(filepath.Join(f.programsPath(), file.Name()))
		}
	}
}
