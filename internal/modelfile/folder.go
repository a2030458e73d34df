package modelfile

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
)

// A folder is the file system from which an importer reads external weights. It remembers the version of each file.
type folder struct {
	load   ir.Load
	files  fs.FS
	model  string      // its name in files
	disk   *diskFolder // nil unless the model file is the operating system's
	began  time.Time   // just before the model file was opened
	opened map[string]*weightsFile
	keeps  bool // see Source.Keep
}

type weightsFile struct {
	*version
	mapping *pages.File // nil if it has to be read
	path    string      // of a mapped file
	seal    *seal       // of a mapping that is kept
	data    []byte      // the contents, if they are mapped or kept
}

func newFolder(load ir.Load, files fs.FS, name string, model fs.File, info fs.FileInfo, began time.Time) *folder {
	f := &folder{load: load, files: files, model: name, began: began, opened: map[string]*weightsFile{}}
	onDisk, ok := model.(*os.File)
	if !ok {
		return f
	}
	// The name of a file from an os.Root is out of date once its folder has moved.
	named, err := os.Stat(onDisk.Name())
	if f.isLocal() || err == nil && os.SameFile(named, info) {
		f.disk = &diskFolder{model: onDisk.Name(), info: info}
	}
	return f
}

func (f *folder) isLocal() bool {
	_, local := f.files.(Local)
	return local
}

// open opens a regular file, unless a link leads it out of the folder.
func (f *folder) open(name string) (fs.File, error) {
	if f.isLocal() {
		return f.disk.open(name)
	}

	// The disk shows more than the file system can: os.DirFS of a Hugging Face snapshot has links to above its root.
	if f.disk != nil {
		if _, err := f.disk.stat(name); errors.Is(err, errEscapes) {
			return nil, err
		}
	}
	target := path.Join(path.Dir(f.model), name)
	confined, unconfined := confine(f.files, f.model, target)
	if f.disk == nil {
		if unconfined != nil {
			return nil, unconfined
		}
		target = confined
	}

	// Opening a pipe would wait for ever.
	info, err := fs.Stat(f.files, target)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errSpecial
	}
	file, err := f.files.Open(target)
	if err != nil {
		return nil, err
	}

	if f.isBesideModel(file, name) {
		unconfined = f.confirm(file, name)
	}
	if unconfined != nil {
		_ = file.Close()
		return nil, unconfined
	}
	return file, nil
}

// isBesideModel reports whether the file system opened a name in the model's folder on the disk.
func (f *folder) isBesideModel(file fs.File, name string) bool {
	onDisk, ok := file.(*os.File)
	return ok && f.disk != nil && filepath.Clean(onDisk.Name()) == filepath.Join(filepath.Dir(f.disk.model), name)
}

// confirm checks that an open file is the one within the folder, whatever the links were when it was opened.
func (f *folder) confirm(file fs.File, name string) error {
	want, err := f.disk.stat(name)
	if err != nil {
		return err
	}
	got, err := file.Stat()
	if err == nil && !os.SameFile(got, want) {
		return errMoved
	}
	return err
}

// find returns a file's record, which it makes the first time.
func (f *folder) find(name string) (*weightsFile, error) {
	if f.opened[name] != nil {
		return f.opened[name], nil
	}
	file, err := f.open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}

	v, err := newVersion(f.load, fmt.Sprintf("the file of weights %q", name), file, info,
		func() (fs.File, error) { return f.open(name) })
	if err != nil {
		return nil, err
	}
	found := &weightsFile{version: v, mapping: mapFile(f.load, file, info)}
	if found.mapping != nil {
		found.data = found.mapping.Data
		found.path, err = filepath.Abs(extentOf(file, info).File.Name())
		if err == nil && f.keeps {
			err = f.sealWeights(found)
		}
	} else if f.keeps {
		found.data, err = readAll(f.load.Reader(file), info.Size())
	}
	f.opened[name] = found

	if err == nil && (f.postdatesModel(info) || found.data != nil && int64(len(found.data)) != info.Size()) {
		err = v.failure("changed")
	}
	return found, err
}

// postdatesModel reports whether weights changed after the model file was opened. A time in the future is from another
// machine's clock. A file system that shows no links may be making its files as they are opened, as a downloader does.
func (f *folder) postdatesModel(info fs.FileInfo) bool {
	_, showsLinks := f.files.(fs.ReadLinkFS)
	changed := changeTime(info)
	hasRealTimes := f.isLocal() || showsLinks && f.disk != nil
	return hasRealTimes && changed.After(f.began) && !changed.After(time.Now())
}

// Stat implements fs.StatFS.
func (f *folder) Stat(name string) (fs.FileInfo, error) {
	found, err := f.find(name)
	if err != nil {
		return nil, err
	}
	return found.info, nil
}

// Open implements fs.FS.
func (f *folder) Open(name string) (fs.File, error) {
	found, err := f.find(name)
	if err != nil {
		return nil, err
	}
	file, err := f.open(name)
	if err != nil {
		return nil, err
	}
	if err := found.compare(file); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// Map implements onnxfile.Mapper.
func (f *folder) Map(name string) []byte {
	found, err := f.find(name)
	if err != nil {
		return nil
	}
	return found.data
}

func (f *folder) verify() error {
	for _, name := range slices.Sorted(maps.Keys(f.opened)) {
		if err := f.opened[name].verifyByName(); err != nil {
			return err
		}
	}
	return nil
}

func (f *folder) close() {
	for _, file := range f.opened {
		if file.mapping != nil {
			file.mapping.Close()
		}
	}
	if f.disk != nil {
		f.disk.close()
	}
}
