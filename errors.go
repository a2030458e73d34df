package anylane

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/plan"
)

// ErrClosed is the error of using a model or a stream after Close.
var ErrClosed = plan.ErrClosed

// An InputError says that a run was given the wrong inputs. Its fields are strings: the Name of the input, what the run
// Got, and what the model would Want.
type InputError = plan.InputError

// An UnsupportedError lists, in its field Nodes, every node of a model that cannot run. It matches
// errors.ErrUnsupported.
type UnsupportedError = ir.UnsupportedError

// An UnsupportedNode is a node that anylane or a device cannot run. Its fields are strings: the name of the Node in the
// model, its Operator, and the Reason.
type UnsupportedNode = ir.UnsupportedNode
