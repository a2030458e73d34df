package main

// #include "exports.h"
import "C"

import (
	"errors"
	"fmt"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/opencl"
)

// A failure is an error with the status that it has unless its cause gives a better one.
type failure struct {
	error
	status C.anylane_status
}

func (f failure) Unwrap() error { return f.error }

func badArgument(format string, arguments ...any) error {
	return failure{fmt.Errorf(format, arguments...), C.ANYLANE_BAD_ARGUMENT}
}

func statusOf(err error) C.anylane_status {
	_, badInput := errors.AsType[*anylane.InputError](err)
	known, isKnown := errors.AsType[failure](err)
	switch {
	case err == nil:
		return C.ANYLANE_OK
	case badInput:
		return C.ANYLANE_BAD_ARGUMENT
	case errors.Is(err, anylane.ErrClosed):
		return C.ANYLANE_BAD_HANDLE
	case errors.Is(err, pages.ErrNoMemory), errors.Is(err, opencl.ErrOutOfMemory):
		return C.ANYLANE_NO_MEMORY
	case errors.Is(err, errors.ErrUnsupported) && known.status != C.ANYLANE_NO_DEVICE:
		return C.ANYLANE_UNSUPPORTED
	case isKnown:
		return known.status
	}
	return C.ANYLANE_FAILED
}

// guard is the body of every export that can fail. Nothing but a status and a message leaves it.
func guard(message **C.char, body func() error) C.anylane_status {
	err := recovered(body)
	if message != nil {
		wipe(message)
		if err != nil {
			_ = recovered(func() error { // with no memory for the message, the status must do
				*message = newText(err.Error())
				return nil
			})
		}
	}
	return statusOf(err)
}

func recovered(body func() error) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = backend.PanicError(fault)
		}
	}()
	return body()
}
