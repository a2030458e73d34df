package opencl

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/anylane/anylane/opencl/internal/search"
)

const overrideVariable = "ANYLANE_OPENCL"

// Devices returns every device of every driver on the machine, each once. If the environment variable ANYLANE_OPENCL
// lists libraries, separated like PATH, it opens those instead of searching. With no device to return, its error is a
// [NotFoundError].
func Devices() ([]*Device, error) { return findDefault().result() }

// Open returns the devices of the given drivers or loaders and of no others. Each is an absolute path, or a name to
// look for in the system's library folders. With no device to return, its error is a [NotFoundError].
func Open(libraries ...string) ([]*Device, error) {
	return findNamed("the caller", libraries).result()
}

// BestGPU returns the GPU among [Devices] that is likely to be fastest. It never returns a device that is really a CPU.
// With no GPU to return, its error is a [NotFoundError].
func BestGPU() (*Device, error) { return findDefault().bestGPU() }

func findDefault() *discovery {
	if list := os.Getenv(overrideVariable); list != "" {
		return findNamed(overrideVariable, filepath.SplitList(list))
	}
	d := newDiscovery(search.Running())
	return d.run(d.system.Candidates())
}

func findNamed(origin string, libraries []string) *discovery {
	d := newDiscovery(search.Running())
	d.chosenBy = origin
	return d.run(d.system.Named(origin, libraries...))
}

func (d *discovery) result() ([]*Device, error) {
	if len(d.devices) == 0 {
		return nil, d.notFound()
	}
	return d.devices, nil
}

func (d *discovery) gpus() []*Device {
	return slices.DeleteFunc(slices.Clone(d.devices), func(device *Device) bool {
		return device.Kind != GPU || !device.usable
	})
}

func (d *discovery) bestGPU() (*Device, error) {
	gpus := d.gpus()
	if len(gpus) == 0 {
		return nil, d.notFound()
	}
	return slices.MaxFunc(gpus, func(a, b *Device) int { return slices.Compare(a.rank(), b.rank()) }), nil
}

// translators run OpenCL on top of another API or a general driver, and are slower than a vendor's own.
var translators = []string{"clvk", "openclon12", "rusticl", "clover"}

// rank ranks GPUs, its first element first. Compute units compare well only within one vendor, so they come last.
func (i *Info) rank() []int {
	var recent, discrete, native int
	if i.Version.AtLeast(1, 2) {
		recent = 1
	}
	if !i.UnifiedMemory {
		discrete = 1
	}
	if !mentions(i.Platform, translators...) {
		native = 1
	}

	const most = 1 << 14 // keeps the product within 32 bits
	throughput := min(i.ComputeUnits, most) * min(cmp.Or(i.ClockMHz, 1), most)
	return []int{recent, discrete, native, throughput}
}
