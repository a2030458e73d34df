package opencl

import (
	"strconv"
	"testing"
)

func TestSubGroupSizeFollowsIntelsVectoriser(t *testing.T) {
	for _, size := range []int{4, 8, 16} {
		t.Run(strconv.Itoa(size), func(t *testing.T) {
			if !inOwnProcess(t, "CL_CONFIG_CPU_VECTORIZER_MODE="+strconv.Itoa(size)) {
				return
			}
			device := openRuntime(t, "Intel")
			equal(t, must(device.Lanes())(t), Lanes{size, ProbeKernel})
			kernel := newBench(t, device).kernel(scaleSource, "scale")
			equal(t, must(kernel.Lanes([]int{64}))(t), Lanes{size, SubGroupQuery})
		})
	}
}

func TestEachSourceOfLanes(t *testing.T) {
	subGroups, old := define("EXTENSIONS", "cl_khr_subgroups"), define("VERSION", "OpenCL 1.2 test")
	nvidia := define("EXTENSIONS", "cl_nv_device_attribute_query")
	amd := define("EXTENSIONS", "cl_amd_device_attribute_query")
	for name, c := range map[string]struct {
		options        []string
		device, kernel Lanes
	}{
		"Mali":   {nil, Lanes{4, Hint}, Lanes{4, Hint}},
		"NVIDIA": {[]string{nvidia}, Lanes{32, VendorQuery}, Lanes{32, VendorQuery}},
		"AMD":    {[]string{amd}, Lanes{64, VendorQuery}, Lanes{64, VendorQuery}},
		"Adreno": {[]string{define("NAME", "QUALCOMM Adreno(TM)")}, Lanes{128, VendorQuery}, Lanes{128, VendorQuery}},
		// The driver aborts if its 2.1 function is called.
		"1.2 by look-up":  {[]string{subGroups, old}, Lanes{16, ProbeKernel}, Lanes{8, SubGroupQuery}},
		"2.0 by dispatch": {[]string{subGroups, "-DDISPATCH"}, Lanes{16, ProbeKernel}, Lanes{8, SubGroupQuery}},
		"probe does not build": {
			[]string{subGroups, old, "-DFAULT=NO_SUB_GROUP_BUILTINS"}, Lanes{8, SubGroupQuery}, Lanes{8, SubGroupQuery},
		},
	} {
		t.Run(name, func(t *testing.T) {
			device := openMock(t, c.options...)
			equal(t, must(device.Lanes())(t), c.device)
			equal(t, must(newBench(t, device).kernel(scaleSource, "scale").Lanes([]int{8, 8}))(t), c.kernel)
		})
	}
}
