// Static imports every package that promises to leave a binary statically linked.
package main

import (
	"embed"
	"fmt"
	"os"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/speech"
	"github.com/anylane/anylane/tensor"
	"github.com/anylane/anylane/text"
	"github.com/anylane/anylane/vision"
)

//go:embed main.go
var files embed.FS

func main() {
	fmt.Println(text.NewEmbedder(files))
	fmt.Println(speech.NewTranscriber(files))
	fmt.Println(anylane.Load(os.Args[1]))
	fmt.Println(vision.Compile(vision.Gray, nil))
	fmt.Println(graph.New().Const(tensor.New(tensor.Float32)))
}
