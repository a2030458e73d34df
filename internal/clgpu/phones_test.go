//go:build linux && amd64

package clgpu

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

// A handset is what a real device was seen to report. Zero stands for what was not seen.
type handset struct {
	Label, Vendor, Profile string
	Name                   string    `json:"device_name"`
	Version                string    `json:"device_version"`
	CVersion               string    `json:"opencl_c_version"`
	Extensions             []string  `json:"extensions_relevant"`
	Group                  uint64    `json:"max_work_group_size"`
	Items                  [3]uint64 `json:"max_work_item_sizes"`
	LocalMemory            uint64    `json:"local_mem_bytes"`
	LocalType              string    `json:"local_mem_type"`
	Allocation             uint64    `json:"max_alloc_bytes"`
	Units                  uint32    `json:"compute_units"`
}

func handsets(t *testing.T) []handset {
	data, err := os.ReadFile(testenv.Shared(t, "phones.json"))
	check(t, err)
	var file struct{ Devices []handset }
	check(t, json.Unmarshal(data, &file))
	return file.Devices
}

// overrides fills the gaps with the least that OpenCL 1.2 allows in the device's profile.
func (h handset) overrides() overrides {
	least := func(full, embedded uint64) uint64 {
		if h.Profile == "FULL_PROFILE" {
			return full
		}
		return embedded
	}
	memoryType := uint32(2) // CL_GLOBAL
	if h.LocalType == "local" {
		memoryType = 1
	}

	return overrides{
		deviceType: uint64(1 << 2), unifiedMemory: uint32(1), deviceName: h.Name, deviceVendor: h.Vendor,
		deviceVersion: h.Version, openCLCVersion: cmp.Or(h.CVersion, "OpenCL C 1.2"), deviceProfile: h.Profile,
		deviceExtensions: strings.Join(h.Extensions, " "), computeUnits: cmp.Or(h.Units, 1),
		maxWorkGroupSize: cmp.Or(h.Group, 1), maxWorkItemSizes: cmp.Or(h.Items, [3]uint64{1, 1, 1}),
		localMemSize:    cmp.Or(h.LocalMemory, least(32<<10, 1<<10)),
		localMemType:    memoryType,
		maxMemAllocSize: cmp.Or(h.Allocation, least(128<<20, 1<<20)), maxParameterSize: least(1024, 256),
	}
}

func (h handset) tooOld() bool { return strings.HasPrefix(h.Version, "OpenCL 1.1") }

func TestOldPhonesAreRefusedByName(t *testing.T) {
	old := slices.DeleteFunc(handsets(t), func(h handset) bool { return !h.tooOld() })
	if len(old) == 0 {
		t.Fatal("no device is older than OpenCL 1.2")
	}
	for _, h := range old {
		device, _ := forwarded(t, h.overrides())
		_, err := New(device, "")
		says(t, err, errors.ErrUnsupported, h.Name, h.Version)
	}
}

func TestPhones(t *testing.T) {
	for _, h := range slices.DeleteFunc(handsets(t), handset.tooOld) {
		if smallest := strings.Contains(h.Name, "GE8320"); !full() && !smallest {
			continue
		}
		t.Run(h.Label, func(t *testing.T) {
			device, b := forwarded(t, h.overrides())
			d := newDriver(t, device, sharedCache())
			// One compiler serves them all, and only the types that it rejects differ.
			d.Library.Identity = fmt.Sprint(device.FP16, device.FP64, device.Int64)
			verifyPaths(t, d, backend.F16, "layers", "images")
			if (b.images.Load() > 0) != (device.Family != opencl.Mali) {
				t.Errorf("%d images were made", b.images.Load())
			}
			if full() {
				verifyAll(t, d)
			}
		})
	}
}

// Weights that are too long for an image are read from their buffer.
func TestLengthsOfImages(t *testing.T) {
	p := sliding(matrices(0, 67, 7))
	rows, width := gemm.Panels.Size(p.Columns, p.Depth())
	needed := uint64(p.Batch * rows * width / 4)
	for _, most := range []uint64{0, needed - 1, needed} {
		t.Run(fmt.Sprint(most), func(t *testing.T) {
			device, b := forwarded(t, overrides{imageMaxBufferSize: most})
			d := newDriver(t, device, sharedCache())
			verifyConfig(t, d, p, gemm.Config{M0: 4, N0: 4, K0: 4, Right: gemm.Panels, Image: true})
			if (b.images.Load() > 0) != (most == needed) {
				t.Errorf("%d images were made", b.images.Load())
			}
		})
	}
}

// The least device lacks all that is optional, and its kernels allow smaller groups than it does.
func TestLeastDevice(t *testing.T) {
	h := handset{Name: "Least", Version: "OpenCL 1.2", Profile: "EMBEDDED_PROFILE", Group: 48, Items: [3]uint64{48, 5, 1}}
	device, b := forwarded(t, h.overrides())
	b.kernelGroup.Store(12)
	d := newDriver(t, device, "")
	verifyPaths(t, d, backend.F32, "lines", "movement", "images", "decoder")
	if full() {
		verifyPaths(t, d, backend.F32, slices.Sorted(maps.Keys(operatorPaths))...)
	}

	s := newTestGraph()
	sum := s.conv(s.In(1, 3, 3, 4), s.Weights(4, 3, 3, 4), s.Weights(4), 1, 1)
	for range 9 {
		sum = s.Map(ir.Add, sum, s.In(4))
	}

	s.Out(sum, s.conv(s.In(1, 2, 3, 2, 4), s.Weights(4, 2, 2, 2, 4), s.Weights(4), 1, 1))
	if kernels := s.verify(t, d, backend.F32); len(kernels) < 4 {
		t.Errorf("more operands than a kernel has room for ran as %v", kernels)
	}

	context, err := d.AcquireContext()
	check(t, err)
	for _, lacking := range []string{"half4", "long"} {
		_, err := context.Build("kernel void k(global "+lacking+" *p) {}", "")
		says(t, err, nil, "poisoned")
	}

	check(t, d.ReleaseContext())

	doubles := newTestGraph()
	doubles.Out(doubles.Map(ir.Exp, doubles.integers(tensor.Float64, 3)))
	_, err = doubles.tryCompile(d, backend.F32)
	says(t, err, errors.ErrUnsupported, "Least has no float64")

	built := b.sources.Load()
	_, err = s.tryCompile(d, backend.F16)
	says(t, err, errors.ErrUnsupported, "Least", "cl_khr_fp16", "mixed")
	if b.sources.Load() != built {
		t.Error("a program was built before f16 was refused")
	}
}
