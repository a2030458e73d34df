package anylane_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/tensor"
)

func ExampleLoad() {
	model, err := anylane.Load("cmd/anylane/demo/upscaler.onnx", anylane.Threads(2))
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	fmt.Println(model.Inputs()[0].Name, model.Inputs()[0])

	pixels := make([]float32, 3*24*32)
	out, err := model.Run(context.Background(), anylane.Tensors{"image": tensor.Of(pixels, 1, 3, 24, 32)})
	fmt.Println(out["upscaled"], err)
	// Output:
	// image float32[batch 3 height width]
	// float32[1 3 48 64] <nil>
}

func ExampleModel_RunInto() {
	g := graph.New()
	g.Output("y", g.Relu(g.Input("x", tensor.Float32, g.Dim("n"))))
	model, err := anylane.Compile(g)
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	x := make([]float32, 3)
	in, out := anylane.Tensors{"x": tensor.Of(x, 3)}, anylane.Tensors{}
	for _, values := range [][]float32{{-1, 2, -3}, {4, -5, 6}} {
		copy(x, values)
		if err := model.RunInto(context.Background(), in, out); err != nil {
			log.Fatal(err)
		}
		fmt.Println(tensor.Data[float32](out["y"]))
	}
	// Output:
	// [0 2 0] <nil>
	// [4 0 6] <nil>
}

func ExampleValidate() {
	g := graph.New()
	g.Output("y", g.Tanh(g.Input("x", tensor.Float32, 8)))
	fmt.Println(anylane.Validate(g))

	// Only some devices compute in half precision.
	precision := anylane.Precision(anylane.F16)
	if errors.Is(anylane.Validate(g, precision), errors.ErrUnsupported) {
		precision = anylane.Precision(anylane.Mixed)
	}
	fmt.Println(anylane.Validate(g, precision))
	// Output:
	// <nil>
	// <nil>
}

func ExampleOutputs() {
	g := graph.New()
	x := g.Input("x", tensor.Float32, 4)
	g.Output("sum", g.Sum(x, 0))
	g.Output("largest", g.Largest(x, 0))
	model, err := anylane.Compile(g, anylane.Outputs("largest"))
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	for _, output := range model.Outputs() {
		fmt.Println(output.Name)
	}
	// Output:
	// largest
}

func ExampleSignature() {
	model, err := anylane.Load("internal/tflite/testdata/signatures.tflite", anylane.Signature("subtract"))
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	for _, input := range model.Inputs() {
		fmt.Println(input.Name, input)
	}
	// Output:
	// amount float32[1 2]
	// from float32[1 2]
}

func ExampleInputShape() {
	// The file declares a batch of 1, and images of 2×2.
	model, err := anylane.Load("internal/tflite/testdata/colours.tflite", anylane.InputShape("t0", -1, 64, 64, 3))
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	fmt.Println(model.Inputs()[0].Shape)
	// Output: [-1 64 64 3]
}

func ExampleModel_Metadata() {
	model, err := anylane.Load("internal/tflite/testdata/colours.tflite")
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	fmt.Println(model.Metadata()["name"], model.Inputs()[0].Mean, model.Outputs()[0].Labels)
	// Output: Colours [10 20 30] [red green blue]
}

func ExampleLastPosition() {
	g := graph.New()
	hidden := g.Input("hidden", tensor.Float32, 1, g.Dim("positions"), 2)
	vocabulary := g.Const(tensor.Of([]float32{1, 0, 1, 0, 1, 1}, 2, 3))
	g.Output("logits", g.MatMul(hidden, vocabulary))
	model, err := anylane.Compile(g, anylane.LastPosition("logits"))
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	prompt := tensor.Of([]float32{1, 2, 3, 4, 5, 6}, 1, 3, 2)
	out, err := model.Run(context.Background(), anylane.Tensors{"hidden": prompt})
	fmt.Println(out["logits"], err)
	fmt.Println(tensor.Data[float32](out["logits"]))
	// Output:
	// float32[1 1 3] <nil>
	// [5 6 11] <nil>
}

func ExampleStream_Rewind() {
	g := graph.New()
	past := g.Input("past", tensor.Float32, 1, 1, g.Dim("tokens"), 1)
	g.Output("present", g.Concat(2, past, g.Input("next", tensor.Float32, 1, 1, 1, 1)))
	model, err := anylane.Compile(g)
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	ctx := context.Background()
	stream, _ := model.NewStream(map[string]string{"present": "past"})
	one := func(value float32) *tensor.Tensor { return tensor.Of([]float32{value}, 1, 1, 1, 1) }
	_, _ = stream.Run(ctx, anylane.Tensors{"past": one(1), "next": one(2)})

	fork, _ := stream.Fork(ctx)
	_ = fork.Rewind(1)
	for _, s := range []*anylane.Stream{stream, fork} {
		_, _ = s.Run(ctx, anylane.Tensors{"next": one(3)})
		cache, _ := s.Carried(ctx, "past")
		fmt.Println(tensor.Data[float32](cache))
	}
	// Output:
	// [1 2 3] <nil>
	// [1 3] <nil>
}

func ExampleStream() {
	g := graph.New()
	all := g.Concat(0, g.Input("past", tensor.Float32, g.Dim("length")), g.Input("next", tensor.Float32, 1))
	g.Output("present", all)
	g.Output("mean", g.Mean(all))
	model, err := anylane.Compile(g)
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	stream, err := model.NewStream(map[string]string{"present": "past"})
	if err != nil {
		log.Fatal(err)
	}
	in := anylane.Tensors{"past": tensor.New(tensor.Float32, 0)}
	for _, next := range []float32{2, 4, 12} {
		in["next"] = tensor.Of([]float32{next}, 1)
		out, err := stream.Run(context.Background(), in)
		if err != nil {
			log.Fatal(err)
		}
		delete(in, "past")
		fmt.Println(tensor.Data[float32](out["mean"]))
	}
	// Output:
	// [2] <nil>
	// [3] <nil>
	// [6] <nil>
}
