package anylane_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
	"github.com/anylane/anylane/vision"
)

// callWithZeros calls a function with zero arguments, or with ctx for a context, and returns its error if it has one.
func callWithZeros(ctx context.Context, t *testing.T, name string, function reflect.Value) (fallible bool, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			t.Errorf("%s panics: %v", name, fault)
		}
	}()

	var arguments []reflect.Value
	for typ := range function.Type().Ins() {
		if typ == reflect.TypeFor[context.Context]() && ctx != nil {
			arguments = append(arguments, reflect.ValueOf(ctx))
		} else {
			arguments = append(arguments, reflect.Zero(typ))
		}
	}
	if function.Type().IsVariadic() {
		arguments = arguments[:len(arguments)-1]
	}

	for _, result := range function.Call(arguments) {
		if result.Type() == reflect.TypeFor[error]() {
			err, _ = result.Interface().(error)
			return true, err
		}
	}
	return false, nil
}

func TestNilAndZeroValuesDoNotPanic(t *testing.T) {
	for _, receiver := range []any{
		(*anylane.Model)(nil), new(anylane.Model), (*anylane.Stream)(nil), new(anylane.Stream),
		(*tensor.Tensor)(nil), new(tensor.Tensor), (*vision.Pipeline)(nil), new(vision.Pipeline),
		(*anylane.Device)(nil), new(anylane.Device),
	} {
		for method, function := range reflect.ValueOf(receiver).Methods() {
			name := fmt.Sprintf("%T.%s", receiver, method.Name)
			if fallible, err := callWithZeros(t.Context(), t, name, function); fallible &&
				(err == nil) != (method.Name == "Close") {
				t.Errorf("%s gives %v", name, err)
			}
		}
	}
}

func TestNilArgumentsAreErrors(t *testing.T) {
	s := suite.NewTestGraph(1)
	s.Out(s.Map(ir.Neg, s.In(1)))
	model := s.Compile(t)
	stream := must(model.NewStream(map[string]string{"out0": "in0"}))
	pipeline := must(vision.Compile(vision.Gray, []vision.Step{vision.Box(3)}))
	defer pipeline.Close()

	for i, function := range []any{
		anylane.Compile, anylane.Validate, anylane.Ports, anylane.Load, anylane.LoadFS, anylane.LoadBytes,
		vision.Compile,
		model.Run, model.RunInto, model.Profile, stream.Run, stream.RunInto, stream.Carried,
		pipeline.Apply, pipeline.ApplyInto, pipeline.Tensor, pipeline.TensorInto,
	} {
		name := fmt.Sprintf("function %d, a %T", i, function)
		for _, ctx := range []context.Context{nil, t.Context()} {
			if fallible, err := callWithZeros(ctx, t, name, reflect.ValueOf(function)); fallible &&
				(err == nil || errors.Is(err, backend.ErrInternal)) {
				t.Errorf("%s gives %v", name, err)
			}
		}
	}

	for method, function := range reflect.ValueOf((*graph.Graph)(nil)).Methods() {
		_, _ = callWithZeros(t.Context(), t, "a nil graph's "+method.Name, function)
	}
}
