package modelfile

import (
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"

	"github.com/anylane/anylane/internal/pages"
)

// A model on a GPU that is not trusted reads its source again: to check new kernels, and to move to the CPU. By then its
// files may have been removed or replaced, which a mapping survives. What cannot be mapped stays in memory.

var errRewritten = errors.New("the model's file has been overwritten since it was loaded; load it again")

// A seal notices that a mapped file has been given other contents. A new timestamp is not enough, since apps often copy
// the same asset to the same file before each load.
type seal struct {
	info     fs.FileInfo // when the contents were last known to be right
	summed   chan struct{}
	checksum uint32
	err      error
}

// newSeal sums a file on another core, while the load goes on. It calls finish once it needs the file no longer.
func newSeal(info fs.FileInfo, contents io.Reader, finish func()) *seal {
	s := &seal{info: info, summed: make(chan struct{})}
	go func() {
		defer close(s.summed)
		defer finish()
		hash := crc32.New(castagnoli())
		_, s.err = io.Copy(hash, contents)
		s.checksum = hash.Sum32()
	}()
	return s
}

// sealOfRecent returns the seal of a whole file that had changed so recently that its version has summed it already.
func sealOfRecent(v *version) *seal {
	s := &seal{info: v.info, summed: make(chan struct{}), checksum: v.checksum}
	close(s.summed)
	return s
}

// wait does nothing for a nil seal.
func (s *seal) wait() {
	if s != nil {
		<-s.summed
	}
}

// check looks at the modification time and not the other timestamp, which changes when a file is removed.
func (s *seal) check(now fs.FileInfo, mapping *pages.File) error {
	if !os.SameFile(s.info, now) || now.Size() == s.info.Size() && now.ModTime().Equal(s.info.ModTime()) {
		return nil
	}
	s.wait()
	defer mapping.Evict()
	if now.Size() != s.info.Size() || s.err != nil || crc32.Checksum(mapping.Data, castagnoli()) != s.checksum {
		return errRewritten
	}
	s.info = now
	return nil
}

// Keep lets Import be called again until Close, whatever becomes of the files' names. It comes before the first Import.
func (s *Source) Keep() {
	s.folder.keeps = true
	if s.mapping == nil {
		return
	}
	extent := extentOf(s.file, s.version.info)
	if s.version.recent && extent.Offset == 0 && extent.Length == s.version.info.Size() {
		s.seal = sealOfRecent(s.version)
		return
	}
	s.seal = newSeal(s.version.info, s.load.Reader(io.NewSectionReader(extent.File, extent.Offset, extent.Length)), func() {})
}

// sealWeights seals a mapped file of external weights.
func (f *folder) sealWeights(file *weightsFile) error {
	if file.recent {
		file.seal = sealOfRecent(file.version)
		return nil
	}
	again, err := file.reopen()
	if err == nil {
		file.seal = newSeal(file.info, f.load.Reader(again), func() { _ = again.Close() })
	}
	return err
}

func (s *Source) waitForSeals() {
	s.seal.wait()
	if s.folder == nil {
		return
	}
	for _, file := range s.folder.opened {
		file.seal.wait()
	}
}

// checkSeals fails if a mapped file no longer holds what was loaded.
func (s *Source) checkSeals() error {
	if s.seal != nil {
		now, err := s.file.Stat()
		if err != nil || s.seal.check(now, s.mapping) != nil {
			return errRewritten
		}
	}
	for _, file := range s.folder.opened {
		if file.seal == nil {
			continue
		}
		if now, err := os.Stat(file.path); err == nil && file.seal.check(now, file.mapping) != nil {
			return errRewritten
		}
	}
	return nil
}
