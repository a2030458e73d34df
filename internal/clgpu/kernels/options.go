package kernels

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/opencl"
)

// BuildOptions returns the compiler's options for a kernel.
func BuildOptions(device *opencl.Info, kernel string) string {
	options := "-cl-std=CL1.2 -w"
	// Compilers declare Khronos's dot product only in the newer language.
	if slices.Contains(includes[kernel], "dot_int8") && hasKhronosDot(device) {
		options = "-cl-std=CL3.0 -w"
	}
	// Without exact division, a whole quotient can come out just short and be floored.
	if device.CorrectlyRoundedDivide {
		options += " -cl-fp32-correctly-rounded-divide-sqrt"
	}
	return options
}

func hasKhronosDot(device *opencl.Info) bool {
	return device.Version.AtLeast(3, 0) && device.HasExtension("cl_khr_integer_dot_product")
}

// DotDefines tells dot_int8.cl which extensions a device lists, and whether its instruction takes unsigned inputs.
func DotDefines(device *opencl.Info, mixedSigns bool) string {
	has := func(extension string) int { return Flag(device.HasExtension(extension)) }
	return fmt.Sprintf("MIXED_SIGNS=%d DOT_KHR=%d DOT_ARM=%d DOT_ARM_ACCUMULATE=%d DOT_QCOM=%d",
		Flag(mixedSigns), Flag(hasKhronosDot(device)), has("cl_arm_integer_dot_product_int8"), has("cl_arm_integer_dot_product_accumulate_int8"),
		has("cl_qcom_dot_product8"))
}
