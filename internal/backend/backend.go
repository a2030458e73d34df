// Package backend is the contract between the planner and the code that runs on a device.
//
// Work falls into three stages. Once for each model, an Engine prepares every node: it packs weights and builds
// programs. Once for each set of input shapes, the resulting Operator turns operands into steps. For each run, a State
// walks the steps. The planner does the rest: shape arithmetic, control flow, all data movement, and memory.
//
//	backend.go   the interfaces that a back end implements, and the Program that it runs
//	operand.go   values as steps see them: buffers, strided views and layouts
//	borrowed.go  the caller's own memory on a device, as an input or an output
//	dynamic.go   kernels for the ops whose output shapes depend on data
//	inspect.go   stopping a run between its steps
//	device.go    the wrapper through which the public API passes a Driver
//	errors.go    the errors of a run
package backend

import (
	"context"
	"time"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// Precision says how exactly a model's float32 values are kept.
type Precision uint8

// The precisions.
const (
	F32   Precision = iota // 32 bits throughout
	Mixed                  // a device may store 16 bits; it computes in 32
	F16                    // it also computes in 16, except for long sums
	BF16                   // a device rounds the operands of products to bfloat16; it stores and sums 32 bits
)

// StoresHalves reports whether a device may keep a float32 value as float16.
func (p Precision) StoresHalves() bool { return p == Mixed || p == F16 }

// String returns the name that the command line uses.
func (p Precision) String() string {
	switch p {
	case F32:
		return "f32"
	case Mixed:
		return "mixed"
	case F16:
		return "f16"
	case BF16:
		return "bf16"
	}
	return "unknown"
}

// Settings are the choices with which a model is loaded.
type Settings struct {
	Threads   int // 0 for as many as help
	Precision Precision
}

// A Driver is one device. It is safe for many goroutines.
type Driver interface {
	// Name describes the device to a person.
	Name() string
	// Check says why the device cannot honour the settings, if so. It allocates and builds nothing.
	Check(s Settings) error
	// Supports says why the device cannot run a node for every shape that it may have, if so. It allocates and builds
	// nothing. It is asked about each candidate for fusion too (ir.Chain, ir.Fused, ops.Attention,
	// ops.WindowedDFT, imageops.Chain), but never about what the planner handles: ir.Viewer, ops.Concat, ops.Pad, imageops.ToStrided,
	// ir.ShapeOf and control flow.
	Supports(n *ir.Node, s Settings) error
	// KeepsFloat16 reports whether the device runs a node with float16 inputs as it is. Otherwise the node is widened to
	// float32 at load. It is asked before fusion, and never about a cast or about data movement.
	KeepsFloat16(n *ir.Node, s Settings) bool
	// Open returns an engine for one model.
	Open(s Settings) (Engine, error)
	// Close releases the device, once the engines that are still open have closed.
	Close() error
}

// A LaunchBound is a Driver on which starting a step may take longer than most steps of a network do.
type LaunchBound interface {
	IsLaunchBound() bool
}

// Limits are what the planner must respect in placing buffers.
type Limits struct {
	Alignment     int  // of each buffer, in bytes
	MaxAllocation int  // the most bytes in one allocation
	HostMemory    bool // the device works in host memory, so that nothing is gained by keeping a port Resident
}

// An Engine holds what one model keeps on a device. It is safe for many goroutines.
type Engine interface {
	Limits() Limits
	// Prepare readies a node that the driver supports. It copies what it needs of constants, whose memory may be
	// unmapped after the load.
	Prepare(n *ir.Node) (Operator, error)
	// Copy adds the steps that copy src to dst. They have one type and one shape with elements in it, and any strides.
	Copy(b Builder, dst, src Operand) error
	// StoreConstant places a constant on the device until the engine closes.
	StoreConstant(t *tensor.Tensor) (Memory, error)
	// Allocate returns memory for a value that stays on the device between runs. One with HostMemory is never asked.
	Allocate(size int) (Memory, error)
	// WorkspaceBytes returns the bytes that a state needs for a program beside its arenas, constants and ports.
	WorkspaceBytes(p *Program) float64
	// NewState returns what one run at a time needs.
	NewState() (State, error)
	// Close releases all that the engine holds. Its states and allocations are released first.
	Close() error
}

// A StepFuser is an Engine that can run neighbouring steps as one.
type StepFuser interface {
	// FuseSteps returns the kernel and the work of a step that does both, or no work. The steps are of one node, or
	// else nothing reads the output of the first but the node of the second, as its first input. It may move a buffer
	// between them to InScratch.
	FuseSteps(first, second any) (kernel string, work any)
}

// A Narrower is an Engine that stores float32 values as float16 when the precision is Mixed or F16.
type Narrower interface {
	// PrepareWide is Prepare for a node that underflow would spoil. Its result stays in 32 bits. With operands set, its
	// products round neither their weights nor any other operand to float16.
	PrepareWide(n *ir.Node, operands bool) (Operator, error)
}

// A Width says how a float32 value is kept on a HalfEngine.
type Width uint8

// The widths, from the widest.
const (
	Wide     Width = iota // it needs the range of float32, or is of another type
	FitsHalf              // it is stored as float32, but a reader may round it to halves
	Half                  // it is stored as halves, unless it is written straight into a port or into a wider value
)

// A HalfEngine is an Engine that decides at load which values it keeps as float16, where a Narrower decides as it plans. The
// operand of such a value has the type Float16, and Engine.Copy converts between that and Float32.
type HalfEngine interface {
	// PrepareHalves is Prepare, given the widths of the inputs and whether underflow would spoil the node. It also returns
	// the width of the first output.
	PrepareHalves(n *ir.Node, in []Width, mayUnderflow bool) (Operator, Width, error)
}

// Memory is an allocation on a device.
type Memory interface {
	// Read copies the first len(into) bytes to the host.
	Read(into []byte) error
	Release() error
}

// An Operator is a prepared node.
type Operator struct {
	// InputLayouts has the layout in which Plan wants each input; inputs past its end are Dense. Shape inputs are never
	// placed in memory, and arrive as Const.
	InputLayouts []Layout
	// OutputLayout is the most general layout in which Plan can write outputs.
	OutputLayout Layout
	// InPlace allows the first output to be the very memory of the first input, which has its shape, if that is dense.
	InPlace bool
	// Plan adds the steps for one set of shapes. Some output has elements, but an input may have none. Outputs do not
	// otherwise overlap inputs. Plan may be called from several goroutines at once, and must be cheap.
	Plan func(b Builder, in, out []Operand) error
}

// A Builder receives the steps of a node.
type Builder interface {
	// Emit appends a step. The kernel's name is for profiles; work is what the engine's State needs to run it.
	Emit(kernel string, work any)
	// Temporary returns dense memory with unspecified contents that lasts for this node's steps.
	Temporary(t tensor.Type, shape ir.Shape) Operand
	// Constant returns memory that holds t, such as a table that depends on the shapes.
	Constant(t *tensor.Tensor) Operand
	// ToLayout returns x in a layout, after a copy to a temporary if it needs one.
	ToLayout(x Operand, l Layout) Operand
}

// A Program is the plan for one set of input shapes. It is immutable, and many states may run it at once.
type Program struct {
	Steps     []Step
	Arenas    []int  // the bytes in each
	Inputs    int    // the ports are the inputs, then the outputs
	Ports     []int  // the bytes in each, or 0 for one that no step touches
	Constants []byte // all that was passed to Builder.Constant
}

// ReferenceKernel is the Kernel of a step that package ref computes.
const ReferenceKernel = "plain"

// A Step is one launch of a kernel.
type Step struct {
	Node   string // the op and its name in the model
	Kernel string
	Flops  float64
	Work   any
}

// ScalarWork is Work that may compute an element at a time.
type ScalarWork interface {
	IsScalar() bool
}

// IsScalar reports whether the step computes an element at a time, on no vector kernel.
func (s Step) IsScalar() bool {
	work, ok := s.Work.(ScalarWork)
	return ok && work.IsScalar()
}

// A Port is where an input of a run is, or where an output goes: host memory, unless Resident is set.
type Port struct {
	Host     []byte
	Resident Memory
}

// A State runs one program at a time, on any goroutine. It owns the arenas, and grows them as programs need.
type State interface {
	// Reserve allocates the host memory that Run would for a program, so that a caller can choose the moment.
	Reserve(ctx context.Context, p *Program) error
	// Run returns once the outputs are in their ports. Once warm it does not allocate. It checks ctx between steps.
	// When times is not nil, it receives the duration of each step.
	Run(ctx context.Context, p *Program, ports []Port, times []time.Duration) error
	Close() error
}
