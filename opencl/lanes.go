package opencl

import (
	"cmp"

	"github.com/anylane/anylane/opencl/internal/driver"
)

// Lanes is the number of work-items that run in step: a warp, a wavefront or a sub-group.
type Lanes struct {
	Size   int        `json:"size"`
	Source LaneSource `json:"source"`
}

// LaneSource says how a lane count was learned, and so how far to trust it.
type LaneSource string

// The sources of a lane count.
const (
	// VendorQuery is the answer to NVIDIA's, AMD's or Qualcomm's own question.
	VendorQuery LaneSource = "vendor query"
	// SubGroupQuery is the answer of clGetKernelSubGroupInfo.
	SubGroupQuery LaneSource = "sub-group query"
	// ProbeKernel is what a running kernel saw.
	ProbeKernel LaneSource = "probe kernel"
	// Hint is the preferred multiple of the work-group size. It is good for tuning, but a kernel must not rely on it.
	Hint LaneSource = "hint"
)

const (
	plainProbe    = `__kernel void probe(__global uint *out) { out[get_global_id(0)] = 0; }`
	subGroupProbe = `
#ifdef cl_khr_subgroups
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif
__kernel void probe(__global uint *out) { out[get_global_id(0)] = get_max_sub_group_size(); }`

	// probeGroup is as wide as the widest known sub-group, Adreno's and PowerVR's, since a smaller group may cap the
	// answer.
	probeGroup = 128
)

// Lanes returns the lane count of a simple kernel on the device. Except on NVIDIA and AMD the first call builds a small
// program. Intel and Qualcomm choose for each kernel: see [Kernel.Lanes].
func (d *Device) Lanes() (Lanes, error) {
	if d == nil {
		return Lanes{}, ErrClosed
	}
	if d.warp > 0 {
		return Lanes{d.warp, VendorQuery}, nil
	}
	d.lanesMutex.Lock()
	defer d.lanesMutex.Unlock()
	if d.lanes.Size > 0 {
		return d.lanes, nil
	}
	context, err := d.NewContext()
	if err != nil {
		return Lanes{}, err
	}
	defer context.Close()
	if d.SubGroups {
		d.lanes, err = context.probeSubGroups()
	}
	if !d.SubGroups || err != nil {
		d.lanes, err = context.queryLanes()
	}
	return d.lanes, err
}

func (c *Context) probeSubGroups() (Lanes, error) {
	options := ""
	if version := c.device.Version; version.AtLeast(3, 0) {
		options = "-cl-std=CL3.0"
	} else if version.AtLeast(2, 0) {
		options = "-cl-std=CL2.0"
	}
	kernel, group, err := c.buildProbe(subGroupProbe, options)
	if err != nil {
		return Lanes{}, err
	}
	defer kernel.Close()
	sizes, err := c.runProbe(kernel, group, []int{group})
	if err != nil {
		return Lanes{}, err
	}
	if sizes[0] == 0 || sizes[0] > 1<<16 {
		return Lanes{}, invalid("the probe kernel saw a sub-group of %d", sizes[0])
	}
	return Lanes{int(sizes[0]), ProbeKernel}, nil
}

func (c *Context) queryLanes() (Lanes, error) {
	kernel, group, err := c.buildProbe(plainProbe, "")
	if err != nil {
		return Lanes{}, err
	}
	defer kernel.Close()
	return kernel.Lanes([]int{group})
}

// buildProbe returns the kernel named probe, and a work-group size that it allows.
func (c *Context) buildProbe(source, options string) (*Kernel, int, error) {
	program, err := c.Build(source, options)
	if err != nil {
		return nil, 0, err
	}
	defer program.Close()
	kernel, err := program.NewKernel("probe")
	if err != nil {
		return nil, 0, err
	}
	limits, _ := kernel.Limits()
	group := min(probeGroup, limits.MaxWorkGroupSize, cmp.Or(c.device.MaxWorkItemSizes[0], probeGroup))
	return kernel, max(group, 1), nil
}

// runProbe runs a kernel whose one argument receives a number from each work-item.
func (c *Context) runProbe(kernel *Kernel, items int, local []int) ([]uint32, error) {
	out := make([]uint32, items)
	buffer, err := c.NewBufferFrom(ReadWrite, Bytes(out))
	if err != nil {
		return nil, err
	}
	defer buffer.Close()
	queue, err := c.NewQueue()
	if err != nil {
		return nil, err
	}
	defer queue.Close()
	if err := kernel.SetArg(0, buffer); err != nil {
		return nil, err
	}
	if err := queue.Launch(kernel, []int{items}, local, nil); err != nil {
		return nil, err
	}
	return out, queue.Read(buffer, 0, Bytes(out))
}

// Lanes returns the lane count of the kernel when it is launched with the given local size, from the best source that
// the device has.
func (k *Kernel) Lanes(local []int) (Lanes, error) {
	if k.closed() {
		return Lanes{}, ErrClosed
	}
	device := k.context.device
	if err := device.checkLocalSize(local); err != nil {
		return Lanes{}, err
	}
	if device.Family == Adreno {
		const waveSize = 0xAA02
		f := device.beginGuarded()
		size, err := kernelProperty[uint64](f, k, waveSize)
		f.end()
		if err == nil && size > 0 {
			return Lanes{int(size), VendorQuery}, nil
		}
	}
	if size, err := k.SubGroupSize(local); err == nil {
		return Lanes{size, SubGroupQuery}, nil
	}
	if device.warp > 0 {
		return Lanes{device.warp, VendorQuery}, nil
	}
	limits, err := k.Limits()
	if err != nil {
		return Lanes{}, err
	}
	return Lanes{limits.PreferredMultiple, Hint}, nil
}

// SubGroupSize returns what get_max_sub_group_size gives in the kernel when it is launched with the given local size.
// Without [Info.SubGroups] the error is an [UnsupportedError].
func (k *Kernel) SubGroupSize(local []int) (int, error) {
	if k.closed() {
		return 0, ErrClosed
	}
	device := k.context.device
	if !device.SubGroups {
		return 0, device.lacks("sub-groups")
	}
	if err := device.checkLocalSize(local); err != nil {
		return 0, err
	}
	function := driver.GetKernelSubGroupInfo
	if !device.Version.AtLeast(2, 1) || !device.has(function) {
		function = driver.GetKernelSubGroupInfoKHR
	}
	const maxSubGroupSize = 0x2033
	f := device.beginGuarded()
	defer f.end()
	size, err := scalar[uintptr](f, function, k.handle, device.handle, maxSubGroupSize, uintptr(len(local))*wordBytes,
		f.sizes(local))
	if err == nil && size == 0 {
		err = device.lacks("sub-groups in kernel " + k.name)
	}
	return int(size), err
}
