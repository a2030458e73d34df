package threadpool

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// speeds are the files in which Linux rates a core, best first. The slowest cores are little if they rate below a share
// of the fastest.
var speeds = [...]struct {
	file  string
	share float64
}{
	// An in-order core is well below this, and an out-of-order one with a lower clock is above it.
	{"cpu_capacity", 0.6},
	// A clock hides the width of a core, so that any real difference counts.
	{"cpufreq/cpuinfo_max_freq", 0.95},
}

// ratings has what each of the speeds says of each core that has been seen, or 0. It covers the whole processor, since the
// cores that a process may use can change.
type ratings map[int][len(speeds)]float64

// read adds the cores of a tree like /sys/devices/system/cpu, and the allowed ones even if it lacks them. A core that is
// offline may have no ratings there, and then keeps those that it had.
func (r ratings) read(system fs.FS, allowed []int) {
	cores := slices.Clone(allowed)
	folders, _ := fs.Glob(system, "cpu[0-9]*")
	for _, folder := range folders {
		if core, err := strconv.Atoi(strings.TrimPrefix(folder, "cpu")); err == nil && !slices.Contains(allowed, core) {
			cores = append(cores, core)
		}
	}

	for _, core := range cores {
		own := r[core]
		for i, speed := range speeds {
			text, _ := fs.ReadFile(system, fmt.Sprintf("cpu%d/%s", core, speed.file))
			if rating, _ := strconv.ParseFloat(strings.TrimSpace(string(text)), 64); rating > 0 {
				own[i] = rating
			}
		}
		if slices.Max(own[:]) > 0 || slices.Contains(allowed, core) {
			r[core] = own
		}
	}
}

// bigCores returns all but the little cores, or nil if there are not both kinds.
func (r ratings) bigCores() (big []int) {
	cores := slices.Sorted(maps.Keys(r))
	for i, speed := range speeds {
		var values []float64
		for _, core := range cores {
			values = append(values, r[core][i])
		}
		if len(values) == 0 || slices.Min(values) <= 0 {
			continue
		}

		slowest := slices.Min(values)
		if slowest >= speed.share*slices.Max(values) {
			return nil
		}
		return slices.DeleteFunc(cores, func(core int) bool { return r[core][i] == slowest })
	}
	return nil
}
