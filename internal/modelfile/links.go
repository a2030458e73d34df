package modelfile

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// A symbolic link to weights may lead only to within the model's folder, or the folder where the model file really lies.
// In a Hugging Face cache, both the model and its weights are links into one folder of blobs.

var (
	errEscapes = errors.New("a symbolic link leads out of the model's folder; copy the weights into the folder")
	errLoops   = errors.New("too many levels of symbolic links")
	errMoved   = errors.New("it or the model file changed while the model was loading")
	errSpecial = errors.New("it is not a regular file")
)

// A diskFolder opens weights beside a model file of the operating system. Links are resolved first, and the result is
// opened through an os.Root, so that a link which appears in between cannot lead out either.
type diskFolder struct {
	model string      // the path as it was given
	info  fs.FileInfo // of the model file that was opened
	roots []*os.Root  // named by real paths; the first is the model's folder; opened on first need
}

// realPath returns an absolute path without links.
func realPath(name string) (string, error) {
	name, err := filepath.EvalSymlinks(name)
	if err != nil || filepath.IsAbs(name) {
		return name, err
	}
	if strings.HasPrefix(name, "..") { // from the real working folder, which os.Getwd need not name
		working, err := realPath(".")
		return filepath.Join(working, name), err
	}

	name, err = filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(name)
}

func openRealRoot(folder string) (*os.Root, error) {
	resolved, err := realPath(folder)
	if err != nil {
		return nil, err
	}
	return os.OpenRoot(resolved)
}

func (d *diskFolder) openRoots() error {
	if d.roots != nil {
		return nil
	}
	folder, _ := filepath.Split(d.model) // filepath.Dir would cancel "link/.."
	named, err := openRealRoot(folder + ".")
	if err != nil {
		return err
	}
	d.roots = []*os.Root{named}
	if !d.info.Mode().IsRegular() {
		return nil
	}

	model, err := realPath(d.model)
	if err != nil {
		return err
	}
	actual, err := os.OpenRoot(filepath.Dir(model))
	if err != nil {
		return err
	}
	// The model's link may have been pointed elsewhere since the file was opened.
	if found, err := actual.Lstat(filepath.Base(model)); err != nil || !os.SameFile(found, d.info) {
		_ = actual.Close()
		return errMoved
	}
	d.roots = append(d.roots, actual)
	return nil
}

// open opens a regular file, whose name is valid for an fs.FS.
func (d *diskFolder) open(name string) (*os.File, error) {
	if err := d.openRoots(); err != nil {
		return nil, err
	}
	local, err := filepath.Localize(name)
	if err != nil {
		return nil, err
	}
	target, err := realPath(filepath.Join(d.roots[0].Name(), local))
	if err != nil {
		return nil, err
	}

	for _, root := range d.roots {
		inside, err := filepath.Rel(root.Name(), target)
		if err != nil || !filepath.IsLocal(inside) {
			continue
		}
		if info, err := root.Stat(inside); err == nil && !info.Mode().IsRegular() {
			return nil, errSpecial
		}
		return root.OpenFile(inside, os.O_RDONLY|openAtOnce, 0)
	}
	return nil, errEscapes
}

// stat describes the file that open would return.
func (d *diskFolder) stat(name string) (fs.FileInfo, error) {
	file, err := d.open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Stat()
}

func (d *diskFolder) close() {
	for _, root := range d.roots {
		_ = root.Close()
	}
}

// mostLinks is Linux's limit on the links in one path.
const mostLinks = 40

// resolve returns a name without the links that a file system shows. What cannot be examined is left for Open to report.
func resolve(files fs.ReadLinkFS, name string) (string, error) {
	resolved, rest := ".", strings.Split(name, "/")
	links := 0
	for len(rest) > 0 {
		next := path.Join(resolved, rest[0])
		rest = rest[1:]
		if !fs.ValidPath(next) {
			return "", errEscapes
		}
		if info, err := files.Lstat(next); err != nil || info.Mode()&fs.ModeSymlink == 0 {
			resolved = next
			continue
		}

		links++
		target, err := files.ReadLink(next)
		switch {
		case err != nil:
			return "", err
		case links > mostLinks:
			return "", errLoops
		case path.IsAbs(filepath.ToSlash(target)) || filepath.VolumeName(target) != "":
			return "", errEscapes
		}
		rest = append(strings.Split(filepath.ToSlash(target), "/"), rest...)
	}
	return resolved, nil
}

// confine returns the name without links of a model's weights, in a file system that need not be the operating system's.
func confine(files fs.FS, model, weights string) (string, error) {
	linked, ok := files.(fs.ReadLinkFS)
	if !ok {
		return weights, nil
	}
	target, err := resolve(linked, weights)
	if err != nil {
		return "", err
	}

	holdsTarget := func(folder string) bool { return folder == "." || strings.HasPrefix(target, folder+"/") }
	if folder, err := resolve(linked, path.Dir(model)); err == nil && holdsTarget(folder) {
		return target, nil
	}
	if actual, err := resolve(linked, model); err == nil && holdsTarget(path.Dir(actual)) {
		return target, nil
	}
	return "", errEscapes
}
