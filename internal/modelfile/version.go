package modelfile

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/anylane/anylane/internal/ir"
)

const (
	// coarsestTick is more than the 2 s by which FAT's timestamps advance. A file that changed within a tick can change
	// again and keep its timestamp, so that its contents have to be compared, as Git does for a "racily clean" file.
	coarsestTick = 3 * time.Second
	// longestWrite allows for one call of write, which sets the timestamp only as it starts.
	longestWrite = time.Minute
	// A writer may be between two writes for the whole of a short load. A file is trusted once it has been left alone for
	// openPause if it is open for writing, or for likelyPause if the system cannot tell.
	openPause   = time.Second
	likelyPause = 50 * time.Millisecond
)

// castagnoli is not a variable, since making the table would slow the start of every program.
func castagnoli() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) }

// A writerState says whether any process has a file open for writing.
type writerState int

const (
	writerUnknown writerState = iota
	writerAbsent
	writerPresent
)

// A version is what a regular file was like before any of it was read.
type version struct {
	load     ir.Load
	subject  string // what messages call the file
	reopen   func() (fs.File, error)
	info     fs.FileInfo
	recent   bool   // the timestamps may not show a change
	checksum uint32 // of a recent file
}

func newVersion(
	load ir.Load, subject string, file fs.File, info fs.FileInfo, reopen func() (fs.File, error),
) (_ *version, err error) {
	v := &version{load: load, subject: subject, reopen: reopen, info: info}
	age := time.Since(changeTime(info))
	v.recent = age < coarsestTick || age < longestWrite && writerOf(file) == writerPresent
	if v.recent {
		v.checksum, err = v.sum(file)
	}
	return v, err
}

// sum returns the checksum of a file, and leaves its position as it is.
func (v *version) sum(file fs.File) (uint32, error) {
	var contents io.Reader
	if random, ok := file.(io.ReaderAt); ok {
		contents = io.NewSectionReader(random, 0, v.info.Size())
	} else {
		again, err := v.reopen()
		if err != nil {
			return 0, err
		}
		defer again.Close()
		contents = io.LimitReader(again, v.info.Size())
	}

	hash := crc32.New(castagnoli())
	_, err := io.Copy(hash, v.load.Reader(contents))
	return hash.Sum32(), err
}

// failure says what happened to the file.
func (v *version) failure(what string) error {
	return fmt.Errorf("%s %s while the model was loading; load it again once it is complete", v.subject, what)
}

// hasIdentity reports whether a file is the operating system's.
func hasIdentity(info fs.FileInfo) bool { return os.SameFile(info, info) }

// compare returns an error if the metadata of a file show a change.
func (v *version) compare(file fs.File) error {
	now, err := file.Stat()
	switch {
	case err != nil:
		return err
	case hasIdentity(v.info) && !os.SameFile(v.info, now):
		return v.failure("changed (it was replaced)")
	case now.Size() < v.info.Size():
		return v.failure("changed (it was cut short)")
	case now.Size() > v.info.Size():
		return v.failure("changed")
	case v.recent && !hasIdentity(v.info): // a virtual file may always give the present as its time
		return nil
	case !now.ModTime().Equal(v.info.ModTime()) || inodeChanged(v.info, now):
		return v.failure("changed")
	}
	return nil
}

// verify returns an error if an open file is not this version.
func (v *version) verify(file fs.File) error {
	if err := v.compare(file); err != nil || !v.recent {
		return err
	}
	if err := v.awaitWriter(file); err != nil {
		return err
	}

	checksum, err := v.sum(file)
	if err != nil {
		return err
	}
	if checksum != v.checksum {
		return v.failure("changed")
	}
	return v.compare(file)
}

// verifyByName is verify for the file that now has the name.
func (v *version) verifyByName() error {
	file, err := v.reopen()
	if errors.Is(err, fs.ErrNotExist) {
		return v.failure("changed (it was removed)")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", v.subject, err)
	}
	defer file.Close()
	return v.verify(file)
}

// awaitWriter gives a writer that was already under way the time to show itself.
func (v *version) awaitWriter(file fs.File) error {
	if !hasIdentity(v.info) {
		return nil
	}
	var pause time.Duration
	switch writerOf(file) {
	case writerAbsent:
		return nil
	case writerPresent:
		pause = openPause
	case writerUnknown:
		pause = likelyPause
	}

	age := max(time.Since(changeTime(v.info)), 0)
	select {
	case <-time.After(pause - age):
	case <-v.load.Ctx().Done():
	}
	return v.load.Err()
}
