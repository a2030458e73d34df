// Static imports every package that promises to leave a binary statically linked.
package main

import (
	"fmt"
	"os"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/tensor"
	"github.com/anylane/anylane/vision"
)

func main() {
	fmt.Println(anylane.Load(os.Args[1]))
	fmt.Println(vision.Compile(vision.Gray, nil))
	fmt.Println(graph.New().Const(tensor.New(tensor.Float32)))
}
