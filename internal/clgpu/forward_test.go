//go:build linux && amd64

package clgpu

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"unsafe"

	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/opencl"
)

// driverCounters are the memory that a test shares with the driver of testdata/forward.c.
type driverCounters struct {
	live, sources, binaries, launches, images, arguments, toHost, toDevice, lent, refusals atomic.Int64

	flushes, copied, queues, lowPriorityQueues, exactBuilds, recorded, replays atomic.Int64
	performanceHint, priorityHint                                              atomic.Int64

	failIn, kernelGroup atomic.Int64
	answers             int64
	answer              [32]struct {
		name, size int64
		data       [1024]byte
	}
}

// The properties that tests override, named as in cl.h without CL_DEVICE_.
const (
	deviceType         = 0x1000
	computeUnits       = 0x1002
	maxWorkGroupSize   = 0x1004
	maxWorkItemSizes   = 0x1005
	maxMemAllocSize    = 0x1010
	maxParameterSize   = 0x1017
	singleFPConfig     = 0x101B
	localMemType       = 0x1022
	localMemSize       = 0x1023
	deviceName         = 0x102B
	deviceVendor       = 0x102C
	driverVersion      = 0x102D
	deviceProfile      = 0x102E
	deviceVersion      = 0x102F
	deviceExtensions   = 0x1030
	unifiedMemory      = 0x1035
	openCLCVersion     = 0x103D
	imageMaxBufferSize = 0x1040

	extensionsWithVersion                = 0x1060
	commandBufferRequiredQueueProperties = 0x12AA
)

// overrides hold the answers that differ from the runtime's own: strings, and numbers of the size that OpenCL gives
// them.
type overrides map[int]any

var forwarder struct {
	library string
	board   *driverCounters
}

// loadForwarder builds the driver in front of a runtime, once in a process.
func loadForwarder(t *testing.T, runtime string) {
	t.Helper()
	compiler := testenv.Compiler(t, "gcc")
	testenv.OpenCLHeader(t, "cl_icd.h")
	openLibrary(t, runtime) // under the guard on signal handlers, and skips where nothing can be loaded
	library, shared := filepath.Join(scratch, "forward.so"), filepath.Join(scratch, "board")
	check(t, os.WriteFile(shared, make([]byte, unsafe.Sizeof(driverCounters{})), 0o600))
	file, err := os.OpenFile(shared, os.O_RDWR, 0)
	check(t, err)
	defer file.Close()
	memory, err := syscall.Mmap(int(file.Fd()), 0, int(unsafe.Sizeof(driverCounters{})),
		syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_SHARED)
	check(t, err)
	output, err := exec.Command(compiler, "-shared", "-fPIC", "-Wall", "-Werror", "-Wl,-Bsymbolic", "-o", library,
		fmt.Sprintf("-DREAL=%q", runtime), fmt.Sprintf("-DBOARD=%q", shared), "testdata/forward.c").CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	forwarder.library = library
	forwarder.board = (*driverCounters)(unsafe.Pointer(&memory[0]))
}

// forwarded returns a device with overrides. The test fails if the driver refuses a call, or if a handle outlives the
// test.
func forwarded(t *testing.T, p overrides) (*opencl.Device, *driverCounters) {
	t.Helper()
	if forwarder.board == nil {
		loadForwarder(t, testenv.Intel(t))
	}
	b := forwarder.board
	*b = driverCounters{}
	for name, value := range p {
		if text, ok := value.(string); ok {
			value = []byte(text + "\x00")
		}
		answer := &b.answer[b.answers]
		size, err := binary.Encode(answer.data[:], binary.NativeEndian, value)
		check(t, err)
		answer.name = int64(name)
		answer.size = int64(size)
		b.answers = b.answers + 1
	}

	t.Cleanup(func() {
		if b.live.Load() != 0 || b.refusals.Load() != 0 {
			t.Errorf("%d handles are still live, and %d calls were refused", b.live.Load(), b.refusals.Load())
		}
	})
	return openLibrary(t, forwarder.library), b
}

// during returns by how much a counter grows while something runs.
func during(counter *atomic.Int64, run func()) int64 {
	before := counter.Load()
	run()
	return counter.Load() - before
}
