// Classify names what is in a photo, with an ImageNet model that was exported from torchvision or timm.
//
//	go run ./examples/classify resnet50.onnx labels.txt photo.jpg
package main

import (
	"context"
	"fmt"
	"image"
	_ "image/jpeg"
	_ "image/png"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/tensor"
	"github.com/anylane/anylane/vision"
)

// These are what the model was trained with.
const side = 224

var mean, deviation = [3]float64{0.485, 0.456, 0.406}, [3]float64{0.229, 0.224, 0.225}

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: classify MODEL LABELS PHOTO")
	}
	label, err := classify(os.Args[1], os.Args[2], os.Args[3])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(label)
}

func classify(modelFile, labelFile, photoFile string) (string, error) {
	text, err := os.ReadFile(labelFile)
	if err != nil {
		return "", err
	}
	labels := strings.Split(strings.TrimSpace(string(text)), "\n")
	pixels, err := readPhoto(photoFile)
	if err != nil {
		return "", err
	}

	model, err := anylane.Load(modelFile)
	if err != nil {
		return "", err
	}
	defer model.Close()
	out, err := model.Run(context.Background(), anylane.Tensors{model.Inputs()[0].Name: pixels})
	if err != nil {
		return "", err
	}
	scores, err := tensor.Data[float32](out[model.Outputs()[0].Name])
	if err != nil {
		return "", err
	}
	if len(scores) != len(labels) {
		return "", fmt.Errorf("the model has %d classes, but there are %d labels", len(scores), len(labels))
	}
	return labels[slices.Index(scores, slices.Max(scores))], nil
}

// readPhoto scales the square at the centre of a photo, and lays it out as planes of red, green and blue.
// The standard library does not turn a photo as its EXIF data says.
func readPhoto(name string) (*tensor.Tensor, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	photo, _, err := image.Decode(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	p, err := vision.Compile(vision.FormatOf(photo), []vision.Step{
		vision.Cover(side, side, vision.Antialiased),
		vision.Convert(vision.RGB), // a grey photo would give one plane
		vision.Normalise(vision.Normalisation{Mean: mean, Std: deviation}),
	})
	if err != nil {
		return nil, err
	}
	defer p.Close()
	return p.Tensor(context.Background(), photo)
}
