// Package vision filters, resizes and converts 8-bit images on a CPU's vector units or on an OpenCL GPU.
//
// # Pipelines
//
// List the steps, [Compile] them once for a [Format] and a device, and apply the [Pipeline] to images of any size:
//
//	blur, err := vision.Compile(vision.FormatOf(photo), []vision.Step{vision.Gaussian(3), vision.Gaussian(5)})
//	defer blur.Close()
//	blurred, err := blur.Apply(ctx, photo)
//
// What passes between steps stays on the device, and on the CPU is only a few rows in the cache.
//
//   - Filters: [Gaussian], [GaussianSigma], [Box], [Convolve], [Sobel], [Scharr], [Median], [Erode], [Dilate], [Threshold].
//   - What they see past the edge: [ReplicateBorder], which is the default, [ReflectBorder], [ConstantBorder].
//   - Geometry: [Resize], [Cover], [Letterbox], [Crop], [Rotate], [Mirror], [Warp].
//   - Colour: [Convert], [Channel]. A model's input: [Normalise].
//
// # Images
//
// The standard library's Gray, RGBA, NRGBA and YCbCr are read in place, with any stride, and so are their
// sub-images. [Packed] adds RGB and BGR, and [Frame] the NV21 and NV12 of cameras. YCbCr and frames become RGBA, unless
// the first step converts them to something else. Coordinates count from the top left corner of an image's bounds.
//
// # With a model
//
// [Input] puts steps at the start of a graph, so that they compile as one with a network, and [Feed] gives an image to
// the resulting model. [Apply] puts them anywhere else in a graph.
//
// # Accuracy
//
// Results are rounded to the nearest level. They are within one level of OpenCV's, or for [Antialiased] and [Bicubic]
// of Pillow's, and within one level on any two devices. [Median], [Erode], [Dilate] and [Threshold] are exact.
package vision

// The files:
//
//	pipeline.go   compiles steps into a model, and runs it on images
//	graph.go      puts steps into a graph of the user's
//	step.go       lowers a list of steps to image primitives; the borders
//	filter.go     the steps that filter and threshold
//	geometry.go   the steps that resize, crop and warp
//	colour.go     the steps that convert and normalise
//	format.go     the pixel formats
//	image.go      the image types that the standard library lacks
//	planes.go     turns an image's memory into the inputs of a graph
