// Package gpu runs models on a GPU, through whatever OpenCL driver the machine has.
//
// It is a package of its own because, on Linux, importing it makes a binary dynamically linked.
package gpu

import (
	"os"
	"path/filepath"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu"
	"github.com/anylane/anylane/opencl"
)

// A Device is something that runs models. Many models and goroutines may share one, and with it the programs that have
// been built for it.
type Device = backend.Device

// An Option changes what [Open] does.
type Option func(*options)

type options struct {
	device *opencl.Device
	chosen bool
	cache  string
}

// Use makes [Open] take an OpenCL device of any kind, from [opencl.Devices], instead of looking for the best GPU.
func Use(device *opencl.Device) Option {
	return func(o *options) { o.device, o.chosen = device, true }
}

// Cache names the folder in which built programs and the results of [Tune] are kept for later processes; with ""
// nothing is kept. The default is the environment variable ANYLANE_CACHE, or else anylane in [os.UserCacheDir]. Whoever
// can write there can make the driver run their code. A folder that is damaged or cannot be written only costs time.
func Cache(folder string) Option { return func(o *options) { o.cache = folder } }

func defaultCache() string {
	if folder := os.Getenv("ANYLANE_CACHE"); folder != "" {
		return folder
	}
	folder, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(folder, "anylane")
}

// Open returns the GPU that is likely to be fastest, and never an OpenCL device that is really a CPU. When there is
// none, the error matches [opencl.ErrNoDevice] and says what was tried and what to do. A device older than OpenCL 1.2
// is refused with an error that matches [errors.ErrUnsupported].
func Open(choices ...Option) (_ *Device, err error) {
	o := options{cache: defaultCache()}
	for _, choose := range choices {
		if choose != nil {
			choose(&o)
		}
	}
	if !o.chosen {
		if o.device, err = opencl.BestGPU(); err != nil {
			return nil, err
		}
	}
	driver, err := clgpu.New(o.device, o.cache)
	if err != nil {
		return nil, err
	}
	return backend.NewDevice(driver), nil
}
