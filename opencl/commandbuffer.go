package opencl

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/anylane/anylane/internal/clbridge"
	"github.com/anylane/anylane/opencl/internal/driver"
)

// cl_khr_command_buffer changed some of its functions while it was provisional, but not the five that are used here. The
// bounds are the revisions of PoCL and of Intel's runtime, on which those are tested, packed as by CL_MAKE_VERSION.
const (
	commandBufferExtension = "cl_khr_command_buffer"
	oldestCommandBuffers   = 9 << 12 // 0.9.0
	newestCommandBuffers   = 1 << 22 // 1.0.0
)

var commandBufferFunctions = []driver.Function{
	driver.CreateCommandBufferKHR, driver.CommandNDRangeKernelKHR, driver.FinalizeCommandBufferKHR,
	driver.EnqueueCommandBufferKHR, driver.ReleaseCommandBufferKHR,
}

// hasCommandBuffers reports whether the device offers a known revision of the extension, on an ordinary queue.
func (d *Device) hasCommandBuffers() bool {
	lacks := func(f driver.Function) bool { return !d.has(f) }
	if !d.HasExtension(commandBufferExtension) || slices.ContainsFunc(commandBufferFunctions, lacks) {
		return false
	}

	p := properties{d.begin()}
	defer p.end()
	revision := p.extensionRevision(commandBufferExtension)
	requiredQueueProperties := p.long(0x12AA) // COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES_KHR
	return revision >= oldestCommandBuffers && revision <= newestCommandBuffers && requiredQueueProperties == 0
}

// extensionRevision returns 0 if the driver does not say.
func (p properties) extensionRevision(extension string) uint32 {
	const entryBytes = 4 + 64                                      // a cl_name_version: the revision, then the name
	list := p.array(driver.GetDeviceInfo, p.device.handle, 0x1060) // EXTENSIONS_WITH_VERSION
	for entry := range slices.Chunk(list, entryBytes) {
		if len(entry) == entryBytes && bytes.HasPrefix(entry[4:], []byte(extension+"\x00")) {
			return binary.NativeEndian.Uint32(entry)
		}
	}
	return 0
}

// recordLaunch makes each launch wait for the one before, so that their order does not rest on the kind of queue.
func (q *Queue) recordLaunch(b *clbridge.CommandBuffer, kernel *Kernel, global, local []int) (err error) {
	if err := q.checkSameContext(&kernel.object); err != nil {
		return err
	}
	if err := q.context.device.checkSizes(global, local); err != nil || slices.Contains(global, 0) {
		return err
	}
	f := q.begin()
	defer f.end()

	syncPoints := View[uint32](Bytes(f.value[:1]))
	earlier, added := syncPoints[:1], syncPoints[1:]
	earlier[0] = b.SyncPoint
	if b.Handle == 0 {
		earlier = nil
		if b.Handle, err = f.create(driver.CreateCommandBufferKHR, 1, f.words(q.handle), 0); err != nil {
			return err
		}
	}

	err = f.call(driver.CommandNDRangeKernelKHR, b.Handle, 0, 0, kernel.handle, uintptr(len(global)), 0,
		f.sizes(global), f.sizes(local), uintptr(len(earlier)), addressOf(earlier), addressOf(added), 0)
	b.SyncPoint = added[0]
	return err
}

func (q *Queue) finalise(b *clbridge.CommandBuffer) error {
	if b.Handle == 0 {
		return nil
	}
	f := q.begin()
	defer f.end()
	return f.call(driver.FinalizeCommandBufferKHR, b.Handle)
}

func (q *Queue) replay(b *clbridge.CommandBuffer) error {
	if b.Handle == 0 {
		return nil
	}
	f := q.begin()
	defer f.end()
	return f.call(driver.EnqueueCommandBufferKHR, 0, 0, b.Handle, 0, 0, 0)
}

func (q *Queue) releaseCommandBuffer(b *clbridge.CommandBuffer) error {
	return q.context.device.release(driver.ReleaseCommandBufferKHR, &b.Handle)
}
