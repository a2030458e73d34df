//go:build linux && amd64

package clgpu

import (
	"testing"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/tensor"
)

// The vendors' functions are emulated, so that this shows the arithmetic around them, and nothing of their compilers.
func TestDotProducts(t *testing.T) {
	for _, extensions := range []string{
		"cl_khr_fp16", "cl_qcom_dot_product8", "cl_arm_integer_dot_product_int8",
		"cl_arm_integer_dot_product_int8 cl_arm_integer_dot_product_accumulate_int8",
	} {
		t.Run(extensions, func(t *testing.T) {
			device, _ := forwarded(t, overrides{deviceExtensions: extensions})
			s := newTestGraph()
			for _, input := range subset([]tensor.Type{tensor.Int8, tensor.Uint8}, 2) {
				s.exactConvolutions(input, tensor.Uint8)
			}
			s.verify(t, newDriver(t, device, ""), backend.F32)
		})
	}
}
