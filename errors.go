package anylane

import (
	"errors"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/plan"
)

// Errors to test for with [errors.Is].
var (
	// ErrClosed is the error of using a model or a stream after Close.
	ErrClosed = errClosed()
	// ErrLimit matches the error for a model or a run that is past one of its [Limits]. The message names the field.
	ErrLimit = errLimit()
)

// These keep the engine's packages out of the documentation of the variables, as package io/fs does for its own.
func errClosed() error { return plan.ErrClosed }
func errLimit() error  { return ir.ErrLimit }

// An InputError says that a run was given the wrong inputs.
type InputError struct {
	Name string // the name of the input
	Got  string // what the run was given, such as "float32[1 4 2 2]" or "nothing"
	Want string // what the model expects
}

// Error names the input, what was given and what was expected.
func (e *InputError) Error() string { return (*plan.InputError)(e).Error() }

// An UnsupportedNode is a node that anylane or a device cannot run.
type UnsupportedNode struct {
	Node     string // the node's name in the model, which may be empty
	Operator string // what the node computes, such as "Conv"
	Reason   string // why it cannot run
}

// An UnsupportedError lists every node of a model that cannot run. It matches [errors.ErrUnsupported].
type UnsupportedError struct {
	Nodes []UnsupportedNode
}

// Error has one line for each operator and reason.
func (e *UnsupportedError) Error() string {
	var inner ir.UnsupportedError
	for _, n := range e.Nodes {
		inner.Nodes = append(inner.Nodes, ir.UnsupportedNode(n))
	}
	return inner.Error()
}

// Unwrap returns [errors.ErrUnsupported].
func (e *UnsupportedError) Unwrap() error { return errors.ErrUnsupported }

func publicNodes(nodes []ir.UnsupportedNode) (public []UnsupportedNode) {
	for _, n := range nodes {
		public = append(public, UnsupportedNode(n))
	}
	return public
}

// publicError replaces the engine's error types with those of this package. Every error that may hold one passes
// through here on its way to the caller.
func publicError(err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*plan.InputError](err); ok {
		return replaceCause(err, inner, (*InputError)(inner))
	}
	if inner, ok := errors.AsType[*ir.UnsupportedError](err); ok {
		return replaceCause(err, inner, &UnsupportedError{publicNodes(inner.Nodes)})
	}
	return err
}

// replaceCause returns an error that reads as err does, and in which errors.As finds public. Err is or wraps cause.
func replaceCause(err, cause, public error) error {
	if err == cause { //nolint:errorlint // the question is whether anything wraps it
		return public
	}
	return &wrappedCause{err, public}
}

// A wrappedCause is an error from deep in the engine, together with the public form of its cause.
type wrappedCause struct {
	error
	public error
}

func (e *wrappedCause) Unwrap() []error { return []error{e.public, e.error} }
