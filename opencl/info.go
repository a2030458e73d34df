package opencl

import (
	"cmp"
	"fmt"
	"slices"
)

// Kind says what a device really is. One that only simulates a GPU on the processor is a CPU.
type Kind string

// The kinds of device.
const (
	CPU         Kind = "cpu"
	GPU         Kind = "gpu"
	Accelerator Kind = "accelerator"
)

// Version is a version of OpenCL or of OpenCL C. In JSON it is a string such as "1.2".
type Version struct {
	Major, Minor int
}

// AtLeast says whether v is the given version or a later one.
func (v Version) AtLeast(major, minor int) bool {
	return cmp.Or(cmp.Compare(v.Major, major), cmp.Compare(v.Minor, minor)) >= 0
}

// String returns a version such as "1.2".
func (v Version) String() string { return fmt.Sprintf("%d.%d", v.Major, v.Minor) }

// MarshalText implements [encoding.TextMarshaler].
func (v Version) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (v *Version) UnmarshalText(text []byte) error {
	if _, err := fmt.Sscanf(string(text), "%d.%d", &v.Major, &v.Minor); err != nil {
		return invalid("%q is not a version such as 1.2", text)
	}
	return nil
}

// Info describes a device. Whatever the driver would not tell is zero.
type Info struct {
	// Index is the device's place in the list that [Devices] or [Open] returned.
	Index int    `json:"index"`
	Name  string `json:"name"`
	Kind  Kind   `json:"kind"`
	// Vendor is a short name such as "Arm", "Qualcomm", "Imagination", "NVIDIA", "AMD", "Intel" or "Apple", or else the
	// driver's own words.
	Vendor string `json:"vendor"`
	Family Family `json:"family"`
	// Model is the name within the family: "G610", "650", "GE8320", "H100 80GB HBM3".
	Model string `json:"model"`
	// Generation is the design that the model belongs to, where that is known: "Midgard", "Bifrost", "Valhall" or
	// "5th Gen" for Mali; "6xx" and the like for Adreno; the compute capability, such as "9.0", for NVIDIA.
	Generation string `json:"generation,omitempty"`

	// Version is that of the OpenCL API, and CVersion that of the kernel language.
	Version  Version `json:"version"`
	CVersion Version `json:"c_version"`
	// DeviceVersion, DriverVersion, Platform and PlatformVersion are the driver's own strings.
	DeviceVersion   string `json:"device_version"`
	DriverVersion   string `json:"driver_version"`
	Platform        string `json:"platform"`
	PlatformVersion string `json:"platform_version"`
	// Library is the driver or loader through which the device was found. Route is the way to its functions: "exports",
	// "dispatch table" or "loadOpenCLPointer".
	Library string `json:"library"`
	Route   string `json:"route"`
	// Embedded is true for the embedded profile, which makes 64-bit integers optional.
	Embedded bool `json:"embedded_profile"`
	// Extensions is sorted.
	Extensions []string `json:"extensions"`

	// FP16 and FP64 say whether kernels can compute in half and in double precision. Every device can store halves.
	FP16  bool `json:"fp16"`
	FP64  bool `json:"fp64"`
	Int64 bool `json:"int64"`
	// Denormals says whether single precision keeps denormal numbers.
	Denormals bool `json:"denormals"`
	// CorrectlyRoundedDivide says whether a program may be built with -cl-fp32-correctly-rounded-divide-sqrt.
	CorrectlyRoundedDivide bool `json:"correctly_rounded_divide"`
	// DotProduct names the extension that gives a dot product of four 8-bit integers, or is empty.
	DotProduct string `json:"integer_dot_product"`
	SubGroups  bool   `json:"sub_groups"`
	// SubGroupSizes lists the sizes from which an Intel compiler chooses for each kernel.
	SubGroupSizes []int `json:"sub_group_sizes,omitempty"`
	// UnifiedMemory says whether host and device use the same physical memory, so that mapping copies nothing.
	UnifiedMemory bool `json:"unified_memory"`
	// SVM says whether [Context.NewSVM] works, and ImportMemory whether [Context.ImportMemory] does.
	SVM          bool `json:"svm"`
	ImportMemory bool `json:"import_memory"`

	Images bool `json:"images"`
	// ImageFromBuffer says whether [Buffer.NewImage] works.
	ImageFromBuffer bool `json:"image_from_buffer"`
	// PitchAlignment and ImageBaseAlignment are in pixels. The row pitch and the start of an image made from a buffer
	// are multiples of them; see [Info.RowPitch].
	PitchAlignment     int `json:"pitch_alignment"`
	ImageBaseAlignment int `json:"image_base_alignment"`
	MaxImageWidth      int `json:"max_image_width"`
	MaxImageHeight     int `json:"max_image_height"`
	// MaxImageBufferWidth is the most pixels that [Buffer.NewImageBuffer] takes, or 0 if that does not work.
	MaxImageBufferWidth int `json:"max_image_buffer_width"`

	ComputeUnits int `json:"compute_units"`
	ClockMHz     int `json:"clock_mhz"`
	AddressBits  int `json:"address_bits"`
	// MaxWorkGroupSize limits the product of a local size, and MaxWorkItemSizes each of its dimensions.
	MaxWorkGroupSize int    `json:"max_work_group_size"`
	MaxWorkItemSizes [3]int `json:"max_work_item_sizes"`
	// The sizes of memory are in bytes.
	GlobalMemory      int64 `json:"global_memory"`
	GlobalCache       int64 `json:"global_cache"`
	MaxAllocation     int64 `json:"max_allocation"`
	MaxConstantBuffer int64 `json:"max_constant_buffer"`
	LocalMemory       int   `json:"local_memory"`
	// DedicatedLocalMemory is false where local memory is only global memory, as on Mali.
	DedicatedLocalMemory bool `json:"dedicated_local_memory"`
	// MaxArgumentBytes limits all the arguments of a kernel together.
	MaxArgumentBytes int `json:"max_argument_bytes"`
	// BufferAlignment is in bytes. A sub-buffer starts at a multiple of it.
	BufferAlignment int `json:"buffer_alignment"`
}

// HasExtension says whether the device lists exactly this extension.
func (i *Info) HasExtension(name string) bool { return slices.Contains(i.Extensions, name) }

func (i *Info) lacks(feature string) error { return &UnsupportedError{i.Name, feature} }
