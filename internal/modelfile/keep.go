package modelfile

import (
	"errors"
	"io/fs"
	"os"
)

// A model on a GPU that is not trusted reads its source again: to check new kernels, and to move to the CPU. By then its
// files may have been removed or replaced, which a mapping survives. What cannot be mapped stays in memory.

var errRewritten = errors.New("the model's file has been overwritten since it was loaded; load it again")

// Keep lets Import be called again until Close, whatever becomes of the files' names. It comes before the first Import.
func (s *Source) Keep() { s.folder.keeps = true }

// checkMappings fails if a mapped file has been written to. It compares the sizes and the modification times alone, since
// removing a file changes its other timestamp.
func (s *Source) checkMappings() error {
	if s.mapping != nil {
		if now, err := s.file.Stat(); err != nil || s.version.isRewritten(now) {
			return errRewritten
		}
	}
	for _, file := range s.folder.opened {
		if file.mapping == nil {
			continue
		}
		if now, err := os.Stat(file.path); err == nil && file.isRewritten(now) {
			return errRewritten
		}
	}
	return nil
}

func (v *version) isRewritten(now fs.FileInfo) bool {
	return os.SameFile(v.info, now) && (now.Size() != v.info.Size() || !now.ModTime().Equal(v.info.ModTime()))
}
