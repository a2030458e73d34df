package threadpool

import (
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// bigCores lists the big cores that this process may use, or none if its cores are all alike.
var bigCores = sync.OnceValue(findBigCores)

// DefaultThreads returns how many threads a run uses unless it is told.
func DefaultThreads() int {
	if big := len(bigCores()); big > 0 {
		return min(big, runtime.GOMAXPROCS(0))
	}
	return runtime.GOMAXPROCS(0)
}

// speeds are the files in which Linux rates a core, best first. The slowest cores are little if they rate below a share
// of the fastest.
var speeds = []struct {
	file  string
	share float64
}{
	// An in-order core is well below this, and an out-of-order one with a lower clock is above it.
	{"cpu_capacity", 0.6},
	// A clock hides the width of a core, so that any real difference counts.
	{"cpufreq/cpuinfo_max_freq", 0.95},
}

// selectBigCores returns the allowed cores without the little ones, or nil if there are not both kinds. It reads a tree like
// /sys/devices/system/cpu.
func selectBigCores(system fs.FS, allowed []int) []int {
	for _, speed := range speeds {
		ratings := make([]float64, len(allowed))
		for i, core := range allowed {
			text, _ := fs.ReadFile(system, fmt.Sprintf("cpu%d/%s", core, speed.file))
			ratings[i], _ = strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
		}
		if len(ratings) == 0 || slices.Min(ratings) <= 0 {
			continue
		}
		slowest := slices.Min(ratings)
		if slowest >= speed.share*slices.Max(ratings) {
			return nil
		}
		var big []int
		for i, core := range allowed {
			if ratings[i] > slowest {
				big = append(big, core)
			}
		}
		return big
	}
	return nil
}
