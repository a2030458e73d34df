package main

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"image"
	"io"
	"math"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/cmd/anylane/internal/picture"
	"github.com/anylane/anylane/vision"
	"github.com/spf13/cobra"
)

var (
	//go:embed demo/upscaler.onnx
	upscalerModel []byte
	//go:embed demo/coffee.png
	coffeePhoto []byte
)

type demoFlags struct {
	target target
	limits fileLimits
	output string
}

func demoCommand() *cobra.Command {
	var f demoFlags
	cmd := &cobra.Command{
		Use:   "demo [PHOTO]",
		Short: "Upscale a photo with a small built-in network",
		Long: `Without PHOTO, halve a built-in photo and upscale it again on every device, or only on the one that
--device names. Print each one's time and how close it comes to the original, and write a picture that
sets the result beside bicubic scaling.

With PHOTO, write that photo at twice its size.`,
		Example: "  anylane demo\n  anylane demo holiday.jpg -o holiday-2x.jpg --device auto",
		Args:    cobra.MaximumNArgs(1),
		RunE:    f.run,
	}
	f.target.addFlags(cmd, "cpu")
	f.limits.addFlags(cmd)
	cmd.Flags().StringVarP(&f.output, "output", "o", "",
		"write to `OUT`"+picture.Extensions+" (default anylane-demo.png, or upscaled.png for a PHOTO)")
	return cmd
}

func (f *demoFlags) run(cmd *cobra.Command, args []string) (err error) {
	defaultOutput := "anylane-demo.png"
	if len(args) > 0 {
		defaultOutput = "upscaled.png"
	}
	output := cmp.Or(f.output, defaultOutput)
	encoder := picture.Encoders[extension(output)]
	if encoder == nil {
		return usageErrorf("the output %q should end in %s", output, picture.Extensions)
	}

	var result image.Image
	var profile picture.Profile
	if len(args) > 0 {
		result, profile, err = f.enlarge(cmd, args[0])
	} else {
		result, err = f.compare(cmd)
	}
	if err != nil {
		return err
	}

	if err := save(output, func(w io.Writer) error { return encoder.Encode(w, result, profile) }); err != nil {
		return err
	}
	note(cmd, "wrote %s", output)
	return nil
}

// withUpscaler loads the network on a device for as long as use runs.
func (f *demoFlags) withUpscaler(cmd *cobra.Command, id deviceID, use func(*anylane.Model) error) error {
	device, err := id.open()
	if err != nil {
		return err
	}
	defer device.Close()
	model, err := anylane.LoadBytes(upscalerModel, f.target.options(cmd, device)...)
	if err != nil {
		return err
	}
	defer model.Close()
	err = use(model)
	noteReason(cmd, model.Reason())
	return err
}

func (f *demoFlags) enlarge(cmd *cobra.Command, file string) (large image.Image, profile picture.Profile, err error) {
	data, err := f.limits.read(file)
	if err != nil {
		return nil, profile, err
	}
	photo, err := picture.Decode(data, f.limits.image())
	if err != nil {
		return nil, profile, fmt.Errorf("%s: %w", file, err)
	}
	if err := f.limits.image().Check(photo.Rect.Size().Mul(2)); err != nil {
		return nil, profile, fmt.Errorf("%s cannot be doubled: %w", file, err)
	}

	err = f.withUpscaler(cmd, f.target.device, func(model *anylane.Model) (err error) {
		bar := newProgress(cmd, "upscaling", percent, false)
		start := time.Now()
		large, err = upscale(cmd.Context(), model, photo, tileSide, bar.show)
		bar.finish()
		if err != nil {
			return err
		}
		return printLines(cmd.OutOrStdout(), fmt.Sprintf("%s to %s in %.2f s on %s",
			describeSize(photo), describeSize(large), time.Since(start).Seconds(), model.Device()))
	})
	return large, picture.ProfileOf(data), err
}

func describeSize(m image.Image) string {
	return fmt.Sprintf("%d×%d", m.Bounds().Dx(), m.Bounds().Dy())
}

// compare runs the built-in photo through each device, and returns the picture for the first that works.
func (f *demoFlags) compare(cmd *cobra.Command) (image.Image, error) {
	original, err := picture.Decode(coffeePhoto, picture.DefaultLimit)
	if err != nil {
		return nil, err
	}
	size := original.Rect.Size()
	small, err := picture.ApplyRGBA(original, vision.Resize(size.X/2, size.Y/2, vision.Bicubic))
	if err != nil {
		return nil, err
	}
	bicubic, err := picture.ApplyRGBA(small, vision.Resize(size.X, size.Y, vision.Bicubic))
	if err != nil {
		return nil, err
	}

	note(cmd, "upscaling a photo from %s to %s", describeSize(small), describeSize(original))
	ids := []deviceID{f.target.device}
	if !cmd.Flags().Changed("device") {
		for _, device := range openclDevices(cmd) {
			ids = append(ids, openclID(device.Index))
		}
	}

	var shown *image.RGBA
	report := newTable(cmd)
	report.row("device", "time", "PSNR", "")
	for _, id := range ids {
		err := f.withUpscaler(cmd, id, func(model *anylane.Model) error {
			large, took, err := timeUpscale(cmd, model, small)
			if err == nil {
				report.row(id, fmt.Sprintf("%.1f ms", took), formatPSNR(large, original), model.Device())
				shown = cmp.Or(shown, large)
			}
			return err
		})
		if err != nil && (len(ids) == 1 || cmd.Context().Err() != nil) {
			return nil, err
		}
		if err != nil {
			report.row(id, "-", "-", "failed: "+oneLineReason(err))
		}
	}

	report.row("bicubic", "-", formatPSNR(bicubic, original), "for comparison; a higher PSNR is closer to the original")
	if err := report.Flush(); err != nil || shown == nil {
		return nil, cmp.Or(err, errors.New("no device could run the network"))
	}
	return comparison(small, original, bicubic, shown)
}

// timeUpscale returns the median of a few runs in milliseconds, after one that plans and builds kernels.
func timeUpscale(cmd *cobra.Command, model *anylane.Model, photo *image.RGBA) (*image.RGBA, float64, error) {
	const runs = 3 // a driver that is really a CPU can take a second for each
	in, err := upscalerInput(photo)
	if err != nil {
		return nil, 0, err
	}
	out := anylane.Tensors{}
	times, err := timeCalls(cmd.Context(), 1+runs, 0, func() error { return model.RunInto(cmd.Context(), in, out) })
	if err != nil {
		return nil, 0, err
	}
	large, err := upscalerOutput(out)
	return large, quantile(times[1:], 0.5), err
}

// psnr is in decibels, over red, green and blue.
func psnr(a, b *image.RGBA) float64 {
	squares := 0.0
	for i := range a.Pix {
		difference := float64(a.Pix[i]) - float64(b.Pix[i]) // 0 for alpha
		squares += difference * difference
	}
	return 10 * math.Log10(255*255*float64(3*len(a.Pix)/4)/squares)
}

func formatPSNR(a, b *image.RGBA) string { return fmt.Sprintf("%.2f dB", psnr(a, b)) }
