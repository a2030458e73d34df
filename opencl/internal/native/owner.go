package native

import (
	"fmt"
	"os"
	"path"
	"regexp"
	"strings"
	"sync"
)

// A mapping is the part of the address space that holds a file's code.
type mapping struct {
	start, end uintptr
	file       string
}

// codeMappings returns nil on a system that does not list them.
func codeMappings() (mappings []mapping) {
	text, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(text)) {
		extent, rest, _ := strings.Cut(line, " ")
		slash := strings.IndexByte(rest, '/')
		if slash < 0 || rest[2] != 'x' {
			continue
		}
		m := mapping{file: strings.TrimSuffix(rest[slash:], "\n")}
		if _, err := fmt.Sscanf(extent, "%x-%x", &m.start, &m.end); err == nil {
			mappings = append(mappings, m)
		}
	}
	return mappings
}

// libraries records which files came into the process with a driver.
var libraries struct {
	sync.Mutex
	before  map[string]bool // what was mapped at BeginLoading, until EndLoading
	drivers map[string]bool
	known   map[uintptr]bool // the answers of belongsToDriver
}

// BeginLoading says that the libraries which appear until EndLoading belong to a driver. Loads must not overlap.
func BeginLoading() {
	libraries.Lock()
	defer libraries.Unlock()
	libraries.before = map[string]bool{}
	for _, m := range codeMappings() {
		libraries.before[m.file] = true
	}
}

// EndLoading ends what BeginLoading began.
func EndLoading() {
	libraries.Lock()
	defer libraries.Unlock()
	noteNewLibraries(codeMappings())
	libraries.before = nil
}

func noteNewLibraries(mappings []mapping) {
	if libraries.drivers == nil {
		libraries.drivers, libraries.known = map[string]bool{}, map[uintptr]bool{}
	}
	for _, m := range mappings {
		// Android keeps apps under /data, and another thread may be loading one's libraries just now.
		if libraries.before != nil && !libraries.before[m.file] && !strings.HasPrefix(m.file, "/data/") {
			libraries.drivers[m.file] = true
		}
	}
}

// These match a driver that was loaded before the search, and a compiler that one loads at its first build.
var (
	driverName   = regexp.MustCompile(`(?i)llvm|clang|opencl|^lib(p|intel|amd)?ocl|compiler|nvvm|comgr|^libigc|(^lib|_)mali`)
	driverFolder = regexp.MustCompile(`^(/system)?/(vendor|odm)/`)
)

// belongsToDriver reports whether the code at an address is a driver's. Where that cannot be learned, it says so of all.
func belongsToDriver(address uintptr) bool {
	libraries.Lock()
	defer libraries.Unlock()
	if answer, ok := libraries.known[address]; ok {
		return answer
	}

	mappings := codeMappings()
	noteNewLibraries(mappings)
	program, _ := os.Executable()
	answer := mappings == nil
	for _, m := range mappings {
		if m.start <= address && address < m.end && m.file != program {
			answer = libraries.drivers[m.file] || driverName.MatchString(path.Base(m.file)) || driverFolder.MatchString(m.file)
		}
	}
	libraries.known[address] = answer
	return answer
}
