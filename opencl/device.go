package opencl

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/anylane/anylane/opencl/internal/driver"
)

// Device is a GPU or another processor that a driver offers. It needs no closing. Treat its Info as read-only.
type Device struct {
	Info

	platform *driver.Platform
	handle   uintptr
	// usable is false for a device that is switched off or has no compiler.
	usable bool
	// warp is the lane count that NVIDIA and AMD give for the whole device, or 0.
	warp int

	lanesMutex sync.Mutex
	lanes      Lanes // zero until Lanes has found it
}

// String returns the device's name.
func (d *Device) String() string { return d.Name }

// devicesOf lists and describes a platform's devices. The caller must guard the signal handlers.
func devicesOf(platform *driver.Platform) ([]*Device, error) {
	const allTypes, most = 0xFFFFFFFF, 256
	f := (&Device{Info: Info{Name: "the driver"}, platform: platform}).begin()
	defer f.end()
	handles, count := make([]uintptr, most), make([]uint32, 1)
	f.pinner.Pin(&handles[0])
	err := f.call(driver.GetDeviceIDs, platform.Handle, allTypes, most, addressOf(handles), f.pin(Bytes(count)))
	if err != nil {
		return nil, err
	}
	var devices []*Device
	for _, handle := range handles[:min(count[0], most)] {
		device := &Device{platform: platform, handle: handle}
		if err := device.describe(); err != nil {
			return devices, err
		}
		devices = append(devices, device)
	}
	return devices, nil
}

// properties reads a device's properties, named here as in cl.h without CL_DEVICE_. One that is refused reads as zero.
type properties struct{ *callFrame }

func (p properties) text(name uintptr) string {
	return p.string(driver.GetDeviceInfo, p.device.handle, name)
}

func (p properties) number(name uintptr) int {
	return int(min(property[uint32](p, name), math.MaxInt32))
}

func (p properties) size(name uintptr) int { return int(min(property[uintptr](p, name), math.MaxInt)) }

func (p properties) long(name uintptr) int64 {
	return int64(min(property[uint64](p, name), math.MaxInt64))
}

func (p properties) list(name uintptr) []int {
	data := p.array(driver.GetDeviceInfo, p.device.handle, name)
	return slices.Clone(unsafe.Slice((*int)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(0))))
}

func property[T uint32 | uint64 | uintptr](p properties, name uintptr) T {
	value, err := scalar[T](p.callFrame, driver.GetDeviceInfo, p.device.handle, name)
	if err != nil {
		return 0
	}
	return value
}

func (d *Device) describe() error {
	p := properties{d.begin()}
	defer p.end()
	types, err := scalar[uint64](p.callFrame, driver.GetDeviceInfo, d.handle, 0x1000) // TYPE
	if err != nil {
		return err
	}
	d.Route = d.platform.Route
	d.Platform = p.string(driver.GetPlatformInfo, d.platform.Handle, 0x0902)        // CL_PLATFORM_NAME
	d.PlatformVersion = p.string(driver.GetPlatformInfo, d.platform.Handle, 0x0901) // CL_PLATFORM_VERSION
	d.Name = p.text(0x102B)                                                         // NAME
	d.DriverVersion = p.text(0x102D)                                                // CL_DRIVER_VERSION
	d.DeviceVersion = p.text(0x102F)                                                // VERSION
	d.Version = parseVersion(d.DeviceVersion)
	d.CVersion = parseVersion(p.text(0x103D))                                       // OPENCL_C_VERSION
	d.Embedded = p.text(0x102E) == "EMBEDDED_PROFILE"                               // PROFILE
	d.Extensions = slices.Compact(slices.Sorted(strings.FieldsSeq(p.text(0x1030)))) // EXTENSIONS
	d.usable = p.number(0x1027) != 0 && p.number(0x1028) != 0                       // AVAILABLE, COMPILER_AVAILABLE
	d.Kind = kindOf(types, d.Name)
	d.identify(p.text(0x102C)) // VENDOR
	d.readLimits(p)
	d.readFeatures(p)
	d.readImages(p)
	d.readVendorProperties(p)
	return nil
}

func (d *Device) readLimits(p properties) {
	d.ComputeUnits = p.number(0x1002)                       // MAX_COMPUTE_UNITS
	d.MaxWorkGroupSize = p.size(0x1004)                     // MAX_WORK_GROUP_SIZE
	copy(d.MaxWorkItemSizes[:], p.list(0x1005))             // MAX_WORK_ITEM_SIZES
	d.ClockMHz = p.number(0x100C)                           // MAX_CLOCK_FREQUENCY
	d.AddressBits = p.number(0x100D)                        // ADDRESS_BITS
	d.MaxAllocation = p.long(0x1010)                        // MAX_MEM_ALLOC_SIZE
	d.MaxArgumentBytes = p.size(0x1017)                     // MAX_PARAMETER_SIZE
	d.BufferAlignment = p.number(0x1019) / 8                // MEM_BASE_ADDR_ALIGN, in bits
	d.GlobalCache = p.long(0x101E)                          // GLOBAL_MEM_CACHE_SIZE
	d.GlobalMemory = p.long(0x101F)                         // GLOBAL_MEM_SIZE
	d.MaxConstantBuffer = p.long(0x1020)                    // MAX_CONSTANT_BUFFER_SIZE
	d.DedicatedLocalMemory = p.number(0x1022) == 1          // LOCAL_MEM_TYPE
	d.LocalMemory = int(min(p.long(0x1023), math.MaxInt32)) // LOCAL_MEM_SIZE
}

func (d *Device) readFeatures(p properties) {
	d.FP16 = d.HasExtension("cl_khr_fp16")
	d.FP64 = d.HasExtension("cl_khr_fp64")
	d.Int64 = !d.Embedded || d.HasExtension("cles_khr_int64")
	const denormals, correctlyRoundedDivideSqrt = 1 << 0, 1 << 7
	single := p.long(0x101B) // SINGLE_FP_CONFIG
	d.Denormals = single&denormals != 0
	d.CorrectlyRoundedDivide = single&correctlyRoundedDivideSqrt != 0
	d.UnifiedMemory = p.number(0x1035) != 0 // HOST_UNIFIED_MEMORY
	for _, name := range []string{
		"cl_khr_integer_dot_product", "cl_arm_integer_dot_product_int8", "cl_qcom_dot_product8",
	} {
		if d.DotProduct == "" && d.HasExtension(name) {
			d.DotProduct = name
		}
	}
	// Intel has sub-groups without listing the extension.
	d.SubGroups = d.HasExtension("cl_khr_subgroups") || d.HasExtension("cl_intel_subgroups") ||
		d.Version.AtLeast(2, 1) && p.number(0x105C) > 0 // MAX_NUM_SUB_GROUPS
	d.SVM = d.has(driver.SVMAlloc) && d.Version.AtLeast(2, 0) && p.long(0x1053)&1 != 0 // SVM_CAPABILITIES
	// Early drivers list only the general extension, and host memory is its default kind. PowerVR lists only other
	// kinds.
	otherKinds := slices.ContainsFunc(d.Extensions, func(name string) bool {
		return strings.HasPrefix(name, "cl_arm_import_memory_")
	})
	d.ImportMemory = d.has(driver.ImportMemoryARM) &&
		(d.HasExtension("cl_arm_import_memory_host") || d.HasExtension("cl_arm_import_memory") && !otherKinds)
}

func (d *Device) readImages(p properties) {
	d.Images = p.number(0x1016) != 0 // IMAGE_SUPPORT
	if !d.Images {
		return
	}
	d.MaxImageWidth = p.size(0x1011)  // IMAGE2D_MAX_WIDTH
	d.MaxImageHeight = p.size(0x1012) // IMAGE2D_MAX_HEIGHT
	if d.HasExtension("cl_khr_image2d_from_buffer") {
		d.PitchAlignment = p.number(0x104A)     // IMAGE_PITCH_ALIGNMENT
		d.ImageBaseAlignment = p.number(0x104B) // IMAGE_BASE_ADDRESS_ALIGNMENT
	}
	d.ImageFromBuffer = d.PitchAlignment > 0 && d.has(driver.CreateImage)
	if d.has(driver.CreateImage) {
		d.MaxImageBufferWidth = p.size(0x1040) // IMAGE_MAX_BUFFER_SIZE
	}
}

// readVendorProperties asks only a device that lists the extension, since another vendor may use the same number.
func (d *Device) readVendorProperties(p properties) {
	if d.HasExtension("cl_nv_device_attribute_query") {
		d.Generation = fmt.Sprintf("%d.%d", p.number(0x4000), p.number(0x4001)) // COMPUTE_CAPABILITY_MAJOR_NV, MINOR
		d.warp = p.number(0x4003)                                               // WARP_SIZE_NV
	}
	if d.HasExtension("cl_amd_device_attribute_query") {
		d.warp = p.number(0x4043) // WAVEFRONT_WIDTH_AMD
	}
	if d.HasExtension("cl_intel_required_subgroup_size") {
		d.SubGroupSizes = p.list(0x4108) // SUB_GROUP_SIZES_INTEL
	}
}

func (d *Device) has(function driver.Function) bool { return d.platform.Addresses[function] != 0 }
