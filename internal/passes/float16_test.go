package passes_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

// A float16Driver is the CPU posing as a device that keeps some operators in float16. It records the nodes that it is
// given to prepare, each with the types of its inputs.
type float16Driver struct {
	cpu.Driver
	kept     []string
	prepared []string
}

func (d *float16Driver) KeepsFloat16(n *ir.Node, _ backend.Settings) bool {
	return n.Outputs[0].Type == tensor.Float16 && slices.Contains(d.kept, ir.Name(n.Op))
}

// Supports refuses fusions, so that each node can be seen by itself.
func (d *float16Driver) Supports(n *ir.Node, s backend.Settings) error {
	switch n.Op.(type) {
	case ir.Chain, ir.Fused:
		return fmt.Errorf("%s is fused", ir.Name(n.Op))
	}
	return d.Driver.Supports(n, s)
}

func (d *float16Driver) Open(s backend.Settings) (backend.Engine, error) {
	engine, err := d.Driver.Open(s)
	return recordingEngine{engine, d}, err
}

type recordingEngine struct {
	backend.Engine
	driver *float16Driver
}

func (e recordingEngine) Prepare(n *ir.Node) (backend.Operator, error) {
	var types []string
	for _, v := range n.Inputs {
		types = append(types, v.Type.String())
	}
	e.driver.prepared = append(e.driver.prepared, fmt.Sprint(ir.Name(n.Op), types))
	return e.Engine.Prepare(n)
}

func TestTheDeviceDecidesWhatStaysInFloat16(t *testing.T) {
	const (
		widen, narrow      = "Cast[float16]", "Cast[float32]"
		matMul16, matMul32 = "MatMul[float16 float16]", "MatMul[float32 float32]"
		tanh16, tanh32     = "Tanh[float16]", "Tanh[float32]"
	)
	for _, c := range []struct {
		kept, want []string
		tolerance  float64 // against a reference that rounds after every node
	}{
		{nil, []string{widen, matMul32, tanh32, matMul32, narrow}, 2e-3},
		{[]string{"MatMul"}, []string{matMul16, widen, tanh32, narrow, matMul16}, 1e-3},
		{[]string{"Tanh"}, []string{widen, matMul32, narrow, tanh16, widen, matMul32, narrow}, 1e-3},
		{[]string{"MatMul", "Tanh"}, []string{matMul16, tanh16, matMul16}, 0},
	} {
		t.Run(fmt.Sprint(c.kept), func(t *testing.T) {
			s := suite.NewTestGraph(1)
			x := s.InputOf(s.RandomTensor(tensor.Float16, 5, 8))
			weights := ir.Const(s.RandomTensor(tensor.Float16, 8, 8))
			s.Out(s.Add(ops.MatMul{}, s.Map(ir.Tanh, s.Add(ops.MatMul{}, x, weights)), weights))

			driver := &float16Driver{Driver: cpu.Driver{Features: isa.Available()[0]}, kept: c.kept}
			s.Check(t, c.tolerance, anylane.On(backend.NewDevice[anylane.Device](driver)))
			if !slices.Equal(driver.prepared, c.want) {
				t.Errorf("the device was given %v, want %v", driver.prepared, c.want)
			}
		})
	}
}

func TestBFloat16IsComputedInFloat32AndMovedAsItIs(t *testing.T) {
	s := suite.NewTestGraph(1)
	table := ir.Const(s.RandomTensor(tensor.BFloat16, 10, 8))
	rows := s.Add(ops.Gather{}, table, s.InputOf(s.RandomTensor(tensor.Int32, 5)))
	s.Out(s.Map(ir.Tanh, s.Add(ops.MatMul{}, rows, ir.Const(s.RandomTensor(tensor.BFloat16, 8, 8)))))

	driver := &float16Driver{Driver: cpu.Driver{Features: isa.Available()[0]}}
	s.Check(t, 0x1p-8, anylane.On(backend.NewDevice[anylane.Device](driver)))
	want := []string{"Gather[bfloat16 int32]", "Cast[bfloat16]", "MatMul[float32 float32]", "Tanh[float32]", "Cast[float32]"}
	if !slices.Equal(driver.prepared, want) {
		t.Errorf("the device was given %v, want %v", driver.prepared, want)
	}
}
