package search

import (
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// File returns the name under which this process can open one of the system's paths.
func (s System) File(name string) string {
	if s.Root == "" {
		return name
	}
	if real := s.resolve(name); real != "" {
		return filepath.Join(s.Root, filepath.FromSlash(real))
	}
	return ""
}

// resolve follows the links in a path as the system itself would, so that an absolute link in a copy stays inside the
// copy. It returns nothing for a path that does not exist.
func (s System) resolve(name string) string {
	const mostLinks = 40 // Linux's own limit
	done, rest := "/", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(done, rest[0])
		rest = rest[1:]
		file := filepath.Join(s.Root, filepath.FromSlash(next))
		info, err := os.Lstat(file)
		if err != nil {
			return ""
		}
		if info.Mode()&os.ModeSymlink == 0 || next == "/" {
			done = next
			continue
		}
		target, err := os.Readlink(file)
		if links++; err != nil || links > mostLinks {
			return ""
		}
		if target = filepath.ToSlash(target); path.IsAbs(target) {
			done = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return done
}

func (s System) exists(name string) bool {
	_, err := os.Stat(s.File(name))
	return err == nil
}

// isFile is false for a pipe or a device, which could block whoever opens it.
func (s System) isFile(name string) bool {
	info, err := os.Stat(s.File(name))
	return err == nil && info.Mode().IsRegular()
}

func (s System) open(name string) (*os.File, error) {
	if !s.isFile(name) {
		return nil, os.ErrNotExist
	}
	return os.Open(s.File(name))
}

// glob returns the system's paths that match, in order. Only a star is special.
func (s System) glob(pattern string) []string {
	if !strings.Contains(pattern, "*") {
		if s.exists(pattern) {
			return []string{pattern}
		}
		return nil
	}
	var matches []string
	for _, folder := range s.glob(path.Dir(pattern)) {
		entries, _ := os.ReadDir(s.File(folder))
		for _, entry := range entries {
			if matched, _ := path.Match(path.Base(pattern), entry.Name()); matched {
				matches = append(matches, path.Join(folder, entry.Name()))
			}
		}
	}
	return matches
}

// lines returns a settings file's lines without comments, blank lines and outer spaces.
func (s System) lines(name string) []string {
	const longest = 1 << 20 // bytes; a real one has a few thousand
	file, err := s.open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, longest))
	var lines []string
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.Trim(line, " \t\r\n\x00"); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}
