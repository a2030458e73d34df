// Package gpu runs models on a GPU, through whatever OpenCL driver the machine has.
//
//	device, err := gpu.Open() // the best GPU, or an error that says what was tried and what to do
//	defer device.Close()
//	model, err := anylane.Load("resnet50.onnx", anylane.On(device))
//
// [Auto] instead uses the GPU only for the models that it computes rightly and faster, and is what an app should take.
//
// A nil device is the CPU, so that a program may log the error and go on. [OpenNamed] takes a name from a flag, and
// [Use] any device that package opencl lists. What a GPU cannot run goes to the CPU, unless the model is loaded with
// anylane.Strict; anylane.Precision trades exactness for speed.
//
// A program with OpenCL kernels of its own can share their context through [UseContext]. [Run] then keeps inputs and
// outputs in its buffers.
//
// The first run of a model builds programs, which can take seconds. They are kept in the folder of [Cache] for later
// processes, and so are the faster kernels that [Tune] finds.
//
// The environment variable ANYLANE_OPENCL lists, like PATH, driver libraries to use instead of searching.
//
// This is a package of its own because, on Linux, importing it makes a binary dynamically linked.
package gpu

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cache"
	"github.com/anylane/anylane/internal/clgpu"
	"github.com/anylane/anylane/internal/cpu"
	"github.com/anylane/anylane/internal/selfcheck"
	"github.com/anylane/anylane/opencl"
)

// A Device is something that runs models: the very type that [anylane.On] takes. Many models and goroutines may share
// one, and with it the programs that have been built for it. Its String method describes it, and its Close method
// releases it once the models on it are closed too.
type Device = anylane.Device

// An Option changes what [Open] does.
type Option func(*options)

type options struct {
	device     *opencl.Device
	chosen     bool // Use was given, even if with a nil device
	context    *opencl.Context
	hasContext bool   // UseContext was given, even if with a nil context
	cache      string // the folder, or "" for none
}

// Use makes [Open] take an OpenCL device of any kind, from [opencl.Devices], instead of looking for the best GPU.
func Use(device *opencl.Device) Option {
	return func(o *options) { o.device, o.chosen = device, true }
}

// UseContext makes [Open] work in the program's own context, so that [Run] can take its buffers. It overrides [Use].
// The context stays the program's: close it after the device and its models.
func UseContext(context *opencl.Context) Option {
	return func(o *options) { o.context, o.hasContext = context, true }
}

// Cache names the folder in which built programs, the verdicts of checks and the results of [Tune] are kept for later
// processes; with "" nothing is kept. The default is the environment variable ANYLANE_CACHE, or else anylane in
// [os.UserCacheDir]. Whoever can write there can make the driver run their code. A folder that is damaged or cannot be
// written only costs time.
func Cache(folder string) Option { return func(o *options) { o.cache = folder } }

// OpenNamed opens the device that a flag or a setting names:
//
//   - "cpu" gives nil, which stands for the CPU;
//   - "gpu" is the same as [Open];
//   - "auto" is the same as [Auto], but gives nil if no GPU can be opened;
//   - "opencl:N" gives device N of [opencl.Devices], whatever its kind.
func OpenNamed(name string, choices ...Option) (*Device, error) {
	switch name {
	case "cpu":
		return nil, nil
	case "gpu":
		return Open(choices...)
	case "auto":
		if device := Auto(choices...); selfcheck.GPUOf(backend.DriverOf(device)) != nil {
			return device, nil
		}
		return nil, nil
	}

	digits, ok := strings.CutPrefix(name, "opencl:")
	n, err := strconv.Atoi(digits)
	if !ok || err != nil || n < 0 {
		return nil, fmt.Errorf("the device is %q, expected cpu, gpu, auto or opencl:N", name)
	}
	devices, err := opencl.Devices()
	if err != nil {
		return nil, err
	}
	if n >= len(devices) {
		return nil, fmt.Errorf(`there is no %s; the last that "anylane devices" lists is opencl:%d`, name, len(devices)-1)
	}
	return Open(append(slices.Clip(choices), Use(devices[n]))...)
}

// Open returns the GPU that is likely to be fastest, and never an OpenCL device that is really a CPU. When there is
// none, the error matches [opencl.ErrNoDevice] and says what was tried and what to do. A device older than OpenCL 1.2
// is refused with an error that matches [errors.ErrUnsupported].
//
// Unless anylane has been tested on the device's family of drivers, a model's first run checks each kernel against the
// CPU. A difference is an error that names the kernel.
func Open(choices ...Option) (*Device, error) {
	o := optionsOf(choices)
	driver, err := o.openDriver()
	if err != nil {
		return nil, err
	}
	return backend.NewDevice[Device](selfcheck.Named(driver, o.cache)), nil
}

// Auto returns a device that chooses for each model between the CPU and the GPU of [Open]. It checks the GPU's results
// against the CPU's and times both, and keeps the verdict in the folder of [Cache]. If the GPU fails later, the model
// moves to the CPU. [anylane.Model.Reason] says why a model is there.
//
// Where a device lacks anylane.F16 or BF16, its models take anylane.Mixed. With [UseContext] a model stays on the GPU,
// as after Open, since it may be given buffers.
func Auto(choices ...Option) *Device {
	o := optionsOf(choices)
	if o.hasContext {
		if device, err := Open(choices...); err == nil {
			return device
		}
	}
	host, _ := cpu.Default() // a load reports the error
	return backend.NewDevice[Device](selfcheck.Auto(o.openDriver, host, o.cache))
}

func optionsOf(choices []Option) *options {
	folder, _ := cache.Folder() // without one, nothing is kept
	o := &options{cache: folder}
	for _, choose := range choices {
		if choose != nil {
			choose(o)
		}
	}
	return o
}

func (o *options) openDriver() (*clgpu.Driver, error) {
	device, err := o.findDevice()
	if err != nil {
		return nil, err
	}
	driver, err := clgpu.New(device, o.cache)
	if err == nil && o.hasContext {
		driver.ShareContext(o.context)
	}
	return driver, err
}

func (o *options) findDevice() (*opencl.Device, error) {
	switch {
	case o.hasContext && o.context.Device() == nil:
		return nil, errors.New("the OpenCL context is nil, or does not come from NewContext")
	case o.hasContext:
		return o.context.Device(), nil
	case o.chosen:
		return o.device, nil
	}
	return opencl.BestGPU()
}
