package search

import (
	"path"
	"slices"
	"strings"
)

// folders returns where the system's linker looks for a library, then where vendors put drivers.
func (s System) folders() []string {
	folders := slices.DeleteFunc(s.libraryPath(), func(folder string) bool { return !path.IsAbs(folder) })
	switch s.OS {
	case "android":
		if prefix := s.termuxPrefix(); prefix != "" {
			folders = append(folders, prefix+"/lib")
		}
		lib, _ := s.androidLib()
		for _, partition := range []string{"/odm/", "/vendor/", "/system/vendor/", "/system/", "/system_ext/"} {
			folders = append(folders, partition+lib, partition+lib+"/egl", partition+lib+"/hw")
		}
	case "linux":
		triplet := architectures[s.Architecture].triplet
		folders = append(folders, s.configured("/etc/ld.so.conf", 0)...)
		folders = append(folders, "/lib/"+triplet, "/usr/lib/"+triplet, "/lib64", "/usr/lib64", "/lib", "/usr/lib",
			"/usr/local/lib", "/usr/local/nvidia/lib64", "/opt/rocm/lib", "/usr/lib/"+triplet+"/intel-opencl",
			"/usr/lib/"+triplet+"/mali", "/run/opengl-driver/lib")
	}
	var distinct []string
	seen := map[string]bool{}
	for _, folder := range folders {
		if real := s.resolve(folder); real != "" && !seen[real] {
			seen[real] = true
			distinct = append(distinct, folder)
		}
	}
	return distinct
}

// configured returns the folders that a file of the form of ld.so.conf names.
func (s System) configured(file string, depth int) []string {
	const deepest = 3 // files may include each other
	var folders []string
	for _, line := range s.lines(file) {
		pattern, included := strings.CutPrefix(line, "include ")
		switch {
		case path.IsAbs(line):
			folders = append(folders, line)
		case included && depth < deepest:
			if pattern = strings.TrimSpace(pattern); !path.IsAbs(pattern) {
				pattern = path.Join(path.Dir(file), pattern)
			}
			for _, next := range s.glob(pattern) {
				folders = append(folders, s.configured(next, depth+1)...)
			}
		}
	}
	return folders
}

func (s System) libraryPath() []string {
	value := s.Getenv("LD_LIBRARY_PATH")
	if value == "" || s.OS == "windows" {
		return nil
	}
	return strings.Split(strings.ReplaceAll(value, ";", ":"), ":")
}

// linkerSearchesWorkingDirectory is true after the common LD_LIBRARY_PATH=/x:$LD_LIBRARY_PATH, whose second entry is
// empty.
func (s System) linkerSearchesWorkingDirectory() bool {
	return slices.ContainsFunc(s.libraryPath(), func(folder string) bool { return !path.IsAbs(folder) })
}

// locate passes over files for other architectures, as the linker does, but returns one if there is nothing better.
func (s System) locate(name string, folders []string) string {
	foreign := ""
	for _, folder := range folders {
		file := path.Join(folder, name)
		if !s.isFile(file) {
			continue
		}
		if architecture := s.architectureOf(file); architecture == "" || architecture == s.Architecture {
			return file
		}
		if foreign == "" {
			foreign = file
		}
	}
	return foreign
}
