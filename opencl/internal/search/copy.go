package search

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Copy returns the system whose files lie under root, and says how its architecture was learned. Nothing of the running
// system, its environment included, bears on the result.
func Copy(root string) (system System, evidence string, err error) {
	if root == "" {
		return System{}, "", errors.New("no folder was given")
	}
	if root, err = filepath.Abs(root); err != nil {
		return System{}, "", err
	}
	if _, err := os.ReadDir(root); err != nil {
		return System{}, "", err
	}
	s := System{OS: "android", Root: root, Getenv: func(string) string { return "" }}
	switch {
	case s.exists("/vendor") || s.exists("/system"):
	case s.exists("/usr/lib") || s.exists("/usr/lib64"):
		s.OS = "linux"
	case s.exists("/lib64") || s.exists("/lib"):
		return System{}, "", fmt.Errorf("%s is one partition: give the folder that holds vendor and system", root)
	}
	s.Architecture, evidence = s.findArchitecture()
	return s, evidence, nil
}

func (s System) findArchitecture() (architecture, evidence string) {
	for _, file := range []string{"/vendor/build.prop", "/system/build.prop", "/system/system/build.prop"} {
		for _, line := range s.lines(file) {
			key, value, _ := strings.Cut(line, "=")
			first, _, _ := strings.Cut(value, ",")
			if !strings.HasSuffix(key, "product.cpu.abi") && !strings.HasSuffix(key, "product.cpu.abilist") {
				continue
			}
			for name, known := range architectures {
				if known.abi == first {
					return name, file
				}
			}
		}
	}
	// The system's own files say more than a driver, which may be the very thing that is wrong.
	for _, patterns := range [][]string{
		{"/system/bin/linker64", "/system/lib64/libc.so", "/system/bin/sh", "/bin/sh", "/usr/bin/env"},
		{"/system/lib64/*.so", "/vendor/lib64/*.so", "/vendor/lib64/*/*.so", "/system/vendor/lib64/*.so"},
		{"/system/lib/*.so", "/vendor/lib/*.so", "/vendor/lib/*/*.so", "/system/vendor/lib/*.so"},
		{"/usr/lib64/*.so*", "/usr/lib/*-linux-*/*.so*", "/usr/lib/*.so*"},
	} {
		if architecture, file := s.majorityArchitecture(patterns); architecture != "" {
			return architecture, "ELF headers such as that of " + file
		}
	}
	return "arm64", "assumed, since no file tells"
}

// majorityArchitecture returns the architecture of most of the files, preferring arm64 in a tie, and one file that has
// it.
func (s System) majorityArchitecture(patterns []string) (architecture, example string) {
	files := map[string][]string{}
	for _, pattern := range patterns {
		for _, file := range s.glob(pattern) {
			found := s.architectureOf(file)
			// A 32-bit library in a 64-bit folder is a mistake, not evidence.
			if bits := architectures[found].bits; bits == 64 || bits == 32 && !strings.Contains(file, "lib64/") {
				files[found] = append(files[found], file)
			}
		}
	}
	for _, name := range append([]string{"arm64"}, slices.Sorted(maps.Keys(files))...) {
		if len(files[name]) > len(files[architecture]) {
			architecture, example = name, files[name][0]
		}
	}
	return architecture, example
}
