// Package search lists the libraries that may be OpenCL drivers on a system, and examines them without loading them.
//
//	search.go            the candidates on each system, and the ICD registry
//	folders.go           the folders that the dynamic linker searches
//	elf.go               a library's architecture, integrity, exports and dependencies
//	files.go             file access that stays inside a copied file system
//	copy.go              the system and the architecture of such a copy
//	publiclibraries.go   the libraries that Android lets an app open
package search

import (
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// System is the running system, or a copy of the files of another.
type System struct {
	// OS and Architecture take the values of GOOS and GOARCH.
	OS, Architecture string
	// Root is the folder that stands for "/", or empty for the running system.
	Root   string
	Getenv func(string) string
}

// Running returns the system of this process.
func Running() System {
	return System{OS: runtime.GOOS, Architecture: runtime.GOARCH, Getenv: os.Getenv}
}

// Candidate is a library worth trying.
type Candidate struct {
	// Name is a library's name or path, as the system itself would spell it.
	Name string
	// Origin says who proposed it.
	Origin string
	// Path is where the system has the file, or empty if it was not seen.
	Path string
	// Load is what to give to the linker, or empty if there is nothing to try.
	Load string
	// Objection says why a library must not be tried.
	Objection string
}

const builtIn = "built-in list"

var androidNames = []string{
	"libOpenCL.so", "libGLES_mali.so", "libmali.so", "libPVROCL.so", "libOpenCL-pixel.so", "libOpenCL-car.so",
	"libOpenCL_adreno.so",
}

// AndroidNames returns every library name that is tried on Android.
func AndroidNames() []string { return slices.Clone(androidNames) }

// The loaders come first on Linux. The unversioned name is the only one on some boards.
var linuxLoaders = []string{"libOpenCL.so.1", "libOpenCL.so", "/opt/rocm/lib/libOpenCL.so.1"}

// linuxDrivers are found even when no .icd file names them, as is common in containers and on boards.
var linuxDrivers = []string{
	"libnvidia-opencl.so.1", "libamdocl64.so", "libigdrcl.so",
	"libmali.so", "libmali.so.1", "libMali.so", "libmali-*.so", "libMaliOpenCL.so.1",
	"libPVROCL.so.1", "libOpenCL_adreno.so.1", "libRusticlOpenCL.so.1", "libintelocl.so", "libpocl.so.2",
}

// Candidates returns the system's libraries in the order in which to try them.
func (s System) Candidates() []Candidate {
	var all []Candidate
	switch s.OS {
	case "android":
		all = s.android()
	case "windows":
		all = s.Named(builtIn, "OpenCL.dll")
	case "darwin":
		all = s.Named(builtIn, "/System/Library/Frameworks/OpenCL.framework/OpenCL")
	default:
		all = s.linux()
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(all, func(c Candidate) bool {
		repeated := seen[c.Name]
		seen[c.Name] = true
		return repeated
	})
}

func (s System) android() []Candidate {
	all := s.Named(builtIn, androidNames...)
	own, other := s.androidLib()
	all = append(all, s.Named(builtIn, s.androidPaths(own)...)...)
	if prefix := s.termuxPrefix(); prefix != "" {
		all = append(all, s.Named("Termux", prefix+"/opt/vendor/lib/libOpenCL.so")...)
		all = append(all, s.registeredIn(prefix+"/etc/OpenCL/vendors")...)
	}
	if slices.ContainsFunc(all, func(c Candidate) bool { return c.Path != "" }) {
		return all
	}
	// A driver for the other word size cannot be loaded, but it explains why there is none for this one.
	others := s.Named(builtIn, s.androidPaths(other)...)
	return append(all, slices.DeleteFunc(others, func(c Candidate) bool { return c.Path == "" })...)
}

func (s System) androidLib() (own, other string) {
	if s.Bits() == 32 {
		return "lib", "lib64"
	}
	return "lib64", "lib"
}

func (s System) androidPaths(lib string) []string {
	var paths []string
	for _, partition := range []string{"/vendor/", "/system/vendor/", "/system/"} {
		folder := partition + lib
		for _, name := range []string{"libOpenCL.so", "libOpenCL_adreno.so", "libPVROCL.so", "egl/libGLES_mali.so"} {
			paths = append(paths, folder+"/"+name)
		}
		// MediaTek keeps a folder for each chip.
		for _, chip := range slices.Concat(s.glob(folder+"/mt*"), s.glob(folder+"/egl/mt*")) {
			for _, name := range androidNames {
				paths = append(paths, s.glob(chip+"/"+name)...)
			}
		}
	}
	return paths
}

func (s System) termuxPrefix() string {
	if prefix := s.Getenv("PREFIX"); path.IsAbs(prefix) {
		return prefix
	}
	if usual := "/data/data/com.termux/files/usr"; s.exists(usual) {
		return usual
	}
	return ""
}

func (s System) linux() []Candidate {
	loaders, registered := s.Named(builtIn, linuxLoaders...), s.registered()
	// A loader opens every registered library unchecked, and one that is cut short would end the process.
	for _, c := range registered {
		if c.Objection == "" && (c.Path == "" || s.Examine(c.Path).Fault != Damaged) {
			continue
		}
		for i, loader := range loaders {
			if loader.Path != "" {
				loaders[i].Objection = "it would load " + c.Name + ", which is not safe to load"
			}
			loaders[i].Load = ""
		}
	}
	return slices.Concat(loaders, registered, s.Drivers())
}

// Drivers returns the vendors' libraries that Linux is searched for by name, with no help from a loader or an .icd
// file.
func (s System) Drivers() []Candidate {
	var names []string
	for _, name := range linuxDrivers {
		if !strings.Contains(name, "*") {
			names = append(names, name)
			continue
		}
		for _, folder := range s.folders() {
			names = append(names, s.glob(folder+"/"+name)...)
		}
	}
	return s.Named(builtIn, names...)
}

// registered returns the libraries that a loader would open.
func (s System) registered() []Candidate {
	all := s.Named("OCL_ICD_FILENAMES", strings.Split(s.Getenv("OCL_ICD_FILENAMES"), ":")...)
	vendors := s.Getenv("OCL_ICD_VENDORS")
	switch {
	case strings.HasSuffix(vendors, ".icd") && !strings.Contains(vendors, "/"):
		all = append(all, s.registeredBy("/etc/OpenCL/vendors/"+vendors)...)
	case strings.HasSuffix(vendors, ".icd") && path.IsAbs(vendors):
		all = append(all, s.registeredBy(vendors)...)
	case path.IsAbs(vendors) && !s.isFile(vendors):
		all = append(all, s.registeredIn(vendors)...)
	default:
		all = append(all, s.Named("OCL_ICD_VENDORS", vendors)...)
	}
	return append(all, s.registeredIn("/etc/OpenCL/vendors")...)
}

func (s System) registeredIn(folder string) []Candidate {
	var all []Candidate
	for _, file := range s.glob(folder + "/*.icd") {
		all = append(all, s.registeredBy(file)...)
	}
	return all
}

func (s System) registeredBy(file string) []Candidate {
	lines := s.lines(file)
	return s.Named(file, lines[:min(1, len(lines))]...)
}

// Named makes a candidate of each name or path that is not empty.
func (s System) Named(origin string, names ...string) []Candidate {
	var all []Candidate
	folders := sync.OnceValue(s.folders)
	for _, name := range names {
		if name == "" {
			continue
		}
		c := Candidate{Name: name, Origin: origin}
		switch {
		case strings.ContainsRune(name, 0):
			c.Objection = "its name holds a zero byte"
		case path.IsAbs(name) && s.OS != "windows" || filepath.IsAbs(name):
			s.byPath(&c)
		case strings.ContainsAny(name, `/\`) || s.OS == "darwin": // dyld tries a bare name in the working directory
			c.Objection = "its path is relative, and nothing is loaded from the working directory"
		default:
			s.byName(&c, folders())
		}
		all = append(all, c)
	}
	return all
}

func (s System) byPath(c *Candidate) {
	if s.isFile(c.Name) {
		c.Path = c.Name
	}
	// macOS keeps system libraries in its shared cache, and Android hides from an app files that its linker can see.
	if c.Path != "" || s.Root == "" && (s.OS == "darwin" || s.OS == "android") {
		c.Load = s.File(c.Name)
	}
}

func (s System) byName(c *Candidate, folders []string) {
	c.Path = s.locate(c.Name, folders)
	switch {
	case s.Root == "" && s.OS == "windows":
		c.Load = c.Name
	case s.Root == "" && !s.linkerSearchesWorkingDirectory() && (s.OS == "android" || c.Path == ""):
		// Only the linker knows its cache, and an Android app may open a driver by its name alone.
		c.Load = c.Name
	case c.Path != "":
		c.Load = s.File(c.Path)
	}
}
