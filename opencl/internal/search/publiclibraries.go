package search

import (
	"slices"
	"strconv"
	"strings"
)

// PublicLibraries maps each library that an Android app may open to the file that says so. It also returns the files
// that it read.
func (s System) PublicLibraries() (listedIn map[string]string, files []string) {
	listedIn = map[string]string{}
	for _, pattern := range []string{
		"/vendor/etc/public.libraries.txt", "/system/vendor/etc/public.libraries.txt",
		"/system/etc/public.libraries.txt", "/system/etc/public.libraries-*.txt",
		"/system_ext/etc/public.libraries-*.txt", "/product/etc/public.libraries-*.txt",
	} {
		for _, file := range s.glob(pattern) {
			files = append(files, file)
			for _, line := range s.lines(file) {
				// A name may be followed by the one word size that it is for, and by "nopreload".
				fields := strings.Fields(line)
				if len(fields) == 0 || listedIn[fields[0]] != "" {
					continue
				}
				sized := slices.Contains(fields, "32") || slices.Contains(fields, "64")
				if !sized || slices.Contains(fields, strconv.Itoa(s.Bits())) {
					listedIn[fields[0]] = file
				}
			}
		}
	}
	return listedIn, files
}
