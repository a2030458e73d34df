package modelfile

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"time"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
)

// Local is the file system in which a name is any path.
type Local struct{}

// Open implements fs.FS.
func (Local) Open(name string) (fs.File, error) { return os.Open(name) }

// A Source is an open model file, with the files of external weights that have been read for it. A load that has scratch
// memory lets no constant outlive it, and so its files are mapped where they can be.
type Source struct {
	load    ir.Load
	limits  ir.Limits
	file    fs.File
	version *version // nil for a pipe
	mapping *pages.File
	seal    *seal // of a mapping that is kept
	folder  *folder
	size    int64  // as far as it is known
	data    []byte // the contents, once Import has read them
}

// Open opens a model file. Only a pipe, whose size is not known, is read before it is refused for its size.
func Open(load ir.Load, files fs.FS, name string, limits ir.Limits) (_ *Source, err error) {
	began := time.Now()
	file, err := openModel(load.Ctx(), files, name)
	if err != nil {
		return nil, err
	}
	s := &Source{load: load, limits: limits, file: file}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()

	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Mode()&fs.ModeDevice != 0 {
		return nil, fmt.Errorf("%s is a device, not a file", name)
	}
	s.size = extentOf(file, info).Length
	if err := checkSize(s.size, limits); err != nil {
		return nil, fmt.Errorf("loading %s: %w", name, err)
	}

	s.folder = newFolder(load, files, name, file, info, began)
	if !info.Mode().IsRegular() {
		return s, nil
	}
	s.version, err = newVersion(load, "the file", file, info, func() (fs.File, error) { return files.Open(name) })
	if err != nil {
		return nil, fmt.Errorf("loading %s: %w", name, err)
	}
	s.mapping = mapFile(load, file, info)
	return s, nil
}

// openModel is files.Open, but stops waiting for the writer of a named pipe when ctx ends.
func openModel(ctx context.Context, files fs.FS, name string) (fs.File, error) {
	if _, local := files.(Local); local && ctx.Done() != nil {
		if info, err := os.Stat(name); err == nil && info.Mode()&fs.ModeNamedPipe != 0 {
			return openPipe(ctx, name)
		}
	}
	return files.Open(name)
}

func mapFile(load ir.Load, file fs.File, info fs.FileInfo) *pages.File {
	extent := extentOf(file, info)
	if extent.File == nil || load.Scratch == nil {
		return nil
	}
	return pages.Map(extent.File, extent.Offset, extent.Length)
}

func (s *Source) contents() ([]byte, error) {
	if s.mapping != nil {
		return s.mapping.Data, nil
	}

	var size int64
	if s.version != nil {
		size = max(s.size, 0)
	} else if pipe, ok := s.file.(*os.File); ok {
		stop := context.AfterFunc(s.load.Ctx(), func() { _ = pipe.SetReadDeadline(time.Now()) })
		defer stop()
	}

	return readAll(s.load.Reader(io.LimitReader(s.file, mostBytes(s.limits)+1)), size)
}

// readAll is io.ReadAll for a reader that is expected to have size bytes.
func readAll(r io.Reader, size int64) ([]byte, error) {
	room, err := pages.Allocate[byte](int(min(size, math.MaxInt/2)) + bytes.MinRead)
	if err != nil {
		return nil, err
	}
	contents := bytes.NewBuffer(room[:0])
	_, err = contents.ReadFrom(r)
	return contents.Bytes(), err
}

// Import reads the model. Its constants may be parts of mapped files, which last until Close.
func (s *Source) Import(load ir.Load) (_ *ir.Model, err error) {
	if s.data == nil {
		s.data, err = s.contents()
	} else {
		err = s.checkSeals()
	}
	if err != nil {
		return nil, err
	}

	model, err := Import(load, s.data, s.folder, s.limits)
	if s.mapping != nil {
		s.mapping.Evict()
	}
	return model, err
}

// Verify returns an error if a file has changed since it was opened, so that what was read may mix two versions. It
// comes after the last use of the constants.
func (s *Source) Verify() error {
	s.waitForSeals()
	if s.folder.keeps && s.mapping == nil {
		defer s.closeFile() // its contents are in memory, and Windows cannot remove a file that is open
	}

	// A lone file that is replaced by a rename was still read whole, and that is how a model is deployed safely.
	if s.version != nil && extentOf(s.file, s.version.info).File != nil && len(s.folder.opened) == 0 {
		return s.version.verify(s.file)
	}

	if s.version != nil {
		if err := s.version.verifyByName(); err != nil {
			return err
		}
	}
	return s.folder.verify()
}

// Close releases the files.
func (s *Source) Close() {
	s.waitForSeals()
	if s.mapping != nil {
		s.mapping.Close()
	}
	if s.folder != nil {
		s.folder.close()
	}
	s.closeFile()
}

func (s *Source) closeFile() {
	if s.file != nil {
		_ = s.file.Close()
		s.file = nil
	}
}

// Read returns the contents of one file.
func Read(files fs.FS, name string, limits ir.Limits) ([]byte, error) {
	source, err := Open(ir.Load{}, files, name, limits)
	if err != nil {
		return nil, err
	}
	defer source.Close()

	data, err := source.contents()
	if err != nil {
		return nil, err
	}
	if err := source.Verify(); err != nil {
		return nil, fmt.Errorf("loading %s: %w", name, err)
	}
	return data, nil
}
