package ir

import (
	"errors"
	"fmt"
	"strings"
)

// An UnsupportedNode is a node of a model that cannot run.
type UnsupportedNode struct {
	Node     string // the node's name in the model, which may be empty
	Operator string
	Reason   string
}

// An UnsupportedError lists every node of a model that cannot run. It matches errors.ErrUnsupported.
type UnsupportedError struct {
	Nodes []UnsupportedNode
}

// Error has one line for each operator and reason.
func (e *UnsupportedError) Error() string {
	type kind struct{ operator, reason string }
	var kinds []kind
	names := map[kind][]string{}
	for _, n := range e.Nodes {
		k := kind{n.Operator, n.Reason}
		if names[k] == nil {
			kinds = append(kinds, k)
		}
		names[k] = append(names[k], n.Node)
	}
	var text strings.Builder
	text.WriteString("the model has nodes that cannot run:")
	for _, k := range kinds {
		quoted := fmt.Sprintf("%q", k.operator)
		fmt.Fprintf(&text, "\n  %s (node %q", quoted[1:len(quoted)-1], names[k][0])
		if more := len(names[k]) - 1; more > 0 {
			fmt.Fprintf(&text, " and %d more", more)
		}
		fmt.Fprintf(&text, "): %s", k.reason)
	}
	return text.String()
}

// Unwrap returns errors.ErrUnsupported.
func (e *UnsupportedError) Unwrap() error { return errors.ErrUnsupported }
