package main

import (
	"errors"
	"fmt"
	"image"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anylane/anylane/cmd/anylane/internal/picture"
	"github.com/anylane/anylane/internal/stepspec"
	"github.com/anylane/anylane/vision"
)

// A borderName is a key of stepspec.Borders.
type borderName string

func (b borderName) String() string { return string(b) }
func (borderName) Type() string     { return "BORDER" }

func (b *borderName) Set(text string) error {
	*b = borderName(strings.ToLower(text))
	if _, ok := stepspec.Borders()[string(*b)]; !ok {
		return errors.New("expected replicate, reflect or constant")
	}
	return nil
}

type filterFlags struct {
	target target
	limits fileLimits
	border borderName
	output string
}

func filterCommand() *cobra.Command {
	f := filterFlags{border: "replicate"}
	var forms strings.Builder
	for _, form := range stepspec.Forms {
		fmt.Fprintf(&forms, "\n  %-30s %s", form.Syntax, form.Meaning)
	}
	cmd := &cobra.Command{
		Use:   "filter IN STEP... -o OUT",
		Short: "Blur, resize or otherwise filter an image",
		Long: "Apply steps to an image, in order. N is the side of a square: odd, and up to 9, or for sobel 3 to 7.\n" +
			forms.String(),
		Example: `  anylane filter photo.jpg gaussian:3 gaussian:5 -o soft.png
  anylane filter scan.pgm median:3 threshold:128 -o clean.pgm --border reflect
  anylane filter frame.ppm resize:640x480:area convert:gray sobel -o edges.pgm --device gpu`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 2 {
				return errors.New("name an image, and at least one step such as gaussian:5")
			}
			return nil
		},
		RunE: f.run,
	}
	f.target.addFlags(cmd, "cpu")
	f.limits.addFlags(cmd)
	cmd.Flags().Var(&f.border, "border",
		"what lies past the edge: replicate (aa|abcd), reflect (cb|abcd) or constant (black)")
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "write to `OUT`"+picture.Extensions)
	_ = cmd.RegisterFlagCompletionFunc("border",
		cobra.FixedCompletions(slices.Sorted(maps.Keys(stepspec.Borders())), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (f *filterFlags) run(cmd *cobra.Command, args []string) error {
	encoder := picture.Encoders[extension(f.output)]
	if encoder == nil {
		return usageErrorf("name an output with -o, ending in %s", picture.Extensions)
	}
	steps := []vision.Step{stepspec.Borders()[string(f.border)]}
	for _, text := range args[1:] {
		step, err := stepspec.Parse(text, f.limits.image().Check)
		if err != nil {
			return usageError{err}
		}
		steps = append(steps, step)
	}

	data, err := f.limits.read(args[0])
	if err != nil {
		return err
	}
	photo, err := picture.Read(data, encoder.KeepsAlpha, f.limits.image())
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}

	// A profile for colour cannot describe a grey result, and it is too late to convert once the colours are gone.
	profile := picture.ProfileOf(data)
	if profile.IsRGB() && vision.FormatOf(photo) != vision.Gray && slices.ContainsFunc(args[1:], stepspec.MakesGrey) {
		if photo, err = profile.ToSRGB(photo); err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		profile = picture.Profile{}
	}

	if photo, err = f.apply(cmd, photo, steps); err != nil {
		return err
	}
	return save(f.output, func(w io.Writer) error { return encoder.Encode(w, photo, profile) })
}

func (f *filterFlags) apply(cmd *cobra.Command, photo image.Image, steps []vision.Step) (image.Image, error) {
	device, err := f.target.device.open()
	if err != nil {
		return nil, err
	}
	defer device.Close()
	pipeline, err := vision.Compile(vision.FormatOf(photo), steps, f.target.options(cmd, device)...)
	if err != nil {
		return nil, err
	}
	defer pipeline.Close()
	result, err := pipeline.Apply(cmd.Context(), photo)
	noteReason(cmd, pipeline.Reason())
	return result, err
}
