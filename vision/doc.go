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
//   - Filters: [Gaussian], [GaussianSigma], [Box], [Convolve], [Sobel], [Median], [Erode], [Dilate], [Threshold].
//   - What they see past the edge: [ReplicateBorder], which is the default, [ReflectBorder], [ConstantBorder].
//   - Geometry: [Resize], [Cover], [Letterbox], [Crop], [Rotate], [Mirror], [Warp].
//   - Colour: [Convert]. A model's input: [Normalise].
//
// # Images
//
// The standard library's Gray, RGBA, NRGBA and YCbCr are read where they lie, with any stride, and so are their
// sub-images. [Packed] adds RGB and BGR, and [Frame] the NV21 and NV12 of cameras. YCbCr and frames become RGBA, unless
// the first step converts them to something else. Places count from the top left corner of an image's bounds.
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
