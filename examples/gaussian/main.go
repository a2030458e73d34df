// Gaussian blurs a photo with a 3×3 and then a 5×5 kernel, and says how long that took.
//
//	go run ./examples/gaussian -device gpu photo.jpg blurred.png
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"image"
	_ "image/jpeg"
	"image/png"
	"log"
	"os"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/gpu"
	"github.com/anylane/anylane/vision"
)

func main() {
	name := flag.String("device", "cpu", "cpu, gpu, auto or opencl:N")
	flag.Parse()
	if flag.NArg() != 2 {
		log.Fatal("usage: gaussian [-device DEVICE] PHOTO OUT.png")
	}
	device := must(gpu.OpenNamed(*name))
	defer device.Close()
	photo, _, err := image.Decode(bytes.NewReader(must(os.ReadFile(flag.Arg(0)))))
	check(err)

	steps := []vision.Step{vision.Gaussian(3), vision.Gaussian(5)}
	blur := must(vision.Compile(vision.FormatOf(photo), steps, anylane.On(device)))
	defer blur.Close()

	blurred := must(blur.Apply(context.Background(), photo)) // the first run plans, and on a GPU builds programs
	start := time.Now()
	check(blur.ApplyInto(context.Background(), blurred, photo))
	fmt.Printf("%v pixels in %v\n", photo.Bounds().Size(), time.Since(start))

	var file bytes.Buffer
	check(png.Encode(&file, blurred))
	check(os.WriteFile(flag.Arg(1), file.Bytes(), 0o666))
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
