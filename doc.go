// Package anylane runs neural networks on a CPU's vector units or on an OpenCL GPU, without cgo.
//
//	model, err := anylane.Load("resnet50.onnx")
//	defer model.Close()
//	out, err := model.Run(ctx, anylane.Tensors{"x": tensor.Of(pixels, 1, 3, 224, 224)})
//	scores, err := tensor.Data[float32](out["logits"])
//
// # Making a model
//
// [Load], [LoadFS] and [LoadBytes] take an ONNX or TFLite file. [Compile] takes a graph built with package graph, and
// [Validate] says beforehand whether it would. [Read] returns a model file as a graph, to make part of a larger one.
//
// A [Model] runs on the CPU unless it is loaded [On] a device from package gpu. A program that does not import that
// package builds, with CGO_ENABLED=0, into a static binary for any platform that Go supports. [Outputs] and
// [LastPosition] spare it the work for results that the caller does not want. [Signature] and [InputShape] choose how a file
// is read. [Threads], [Precision], [Strict], [Limit] and [Context] are the other options.
//
// # Running it
//
// [Model.Inputs] and [Model.Outputs] describe the tensors, whose shapes may change from run to run. Many goroutines may
// run one model at once. [Model.RunInto] reuses its outputs and does not allocate, a [Stream] carries a recurrent state
// or a KV cache from one run to the next, and [Model.Profile] says where the time goes.
//
// # Errors
//
// No input makes the package panic. A model that cannot run gets one [UnsupportedError] that lists every reason, and a
// run with the wrong tensors an [InputError]. One that asks for more than its [Limits] allow gets [ErrLimit].
//
// # Environment
//
// ANYLANE_ISA caps the instruction set: go, then avx2, avxvnni, avx512, avx512vnni and amx, or neon, dotprod and i8mm.
// F16 needs at least dotprod.
package anylane

// The files:
//
//	load.go      Load and Compile: import, optimise, fuse and plan
//	source.go    a file, bytes or a graph, as something to load
//	read.go      Read: a model file as a graph
//	options.go   the options, and the plan.Target that they describe
//	limits.go    the limits on a model and a run
//	device.go    the public face of a back end's driver
//	model.go     running, describing and profiling a model
//	stream.go    runs that carry a KV cache or a recurrent state
//	handle.go    releasing device memory that a program has dropped
//	errors.go    the public errors, and their translation from the engine's
