package modelfile

import (
	"fmt"
	"io"
	"io/fs"
	"os"
)

// A Section is a file system whose only file is a part of another, such as an asset that an Android package stores
// without compression. It is for one load, which closes File.
type Section struct {
	File           *os.File
	Offset, Length int64
}

// SectionName is the name of that file.
const SectionName = "the model"

// Open implements fs.FS.
func (s Section) Open(name string) (fs.File, error) {
	if name != SectionName {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	info, err := s.File.Stat()
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", s.File.Name())
	case s.Offset < 0 || s.Length < 0 || s.Length > info.Size()-s.Offset:
		return nil, fmt.Errorf("%s has %d bytes, and so none from %d for %d", s.File.Name(), info.Size(), s.Offset, s.Length)
	}
	return sectionFile{io.NewSectionReader(s.File, s.Offset, s.Length), s}, nil
}

// A sectionFile has the metadata of the whole file, so that any change to that is noticed.
type sectionFile struct {
	*io.SectionReader
	section Section
}

func (f sectionFile) Stat() (fs.FileInfo, error) { return f.section.File.Stat() }
func (f sectionFile) Close() error               { return f.section.File.Close() }

// extentOf returns where a file's contents are. The *os.File is nil unless they are the operating system's.
func extentOf(file fs.File, info fs.FileInfo) Section {
	if part, ok := file.(sectionFile); ok {
		return part.section
	}
	onDisk, _ := file.(*os.File)
	return Section{onDisk, 0, info.Size()}
}
