package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/cmd/anylane/internal/picture"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/npy"
	"github.com/spf13/cobra"
)

type runFlags struct {
	target target
	inputs inputFlags
	topK   topKFlags
	output string
}

func runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run MODEL [FILE | NAME=FILE]...",
		Short: "Run a model on arrays, images or sound",
		Long: `Run a model once, and print or save its outputs.

MODEL is a file or hf:OWNER/REPO[@REVISION]/PATH. A FILE is .npy, .npz (inputs by name), ONNX's .pb, an image, or
sound (WAV, MP3 or FLAC). Files without a name fill the remaining inputs in order.

An image is resized and laid out as its input wants, and each pixel becomes (value * scale - mean) / std. The model's
own normalisation and labels serve where no flag is given. Sound becomes samples from -1 to 1, in mono unless its input
has the file's channels. A .wav output has the rate of --rate, or else of the audio input.

An .npz whose arrays are named 0/NAME, 1/NAME and so on gives several runs, between which a model keeps its state.`,
		Example: `  anylane run resnet50.onnx cat.jpg --crop --mean 0.485,0.456,0.406 \
      --std 0.229,0.224,0.225 --labels imagenet.txt
  anylane run model.onnx inputs.npz -o outputs.npz
  anylane run denoiser.onnx noisy.mp3 --rate 16000 -o clean.wav
  anylane run tracker.onnx template=face.png search=frame.png --device gpu`,
		Args: needsModel,
		RunE: f.run,
	}
	f.target.addFlags(cmd, "cpu")
	f.target.addSignatureFlag(cmd)
	f.target.addOutputFlags(cmd)
	f.inputs.addFlags(cmd)
	f.topK.addFlags(cmd)
	cmd.Flags().StringVarP(&f.output, "output", "o", "",
		"write every output by name to `OUT`.npz, or the only one to .npy, .wav, "+picture.Extensions)
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, args []string) error {
	format := extension(f.output)
	if f.output != "" && !slices.Contains([]string{".npz", ".npy", ".wav"}, format) && picture.Encoders[format] == nil {
		return usageErrorf("the output %q should end in .npz, .npy, .wav, %s", f.output, picture.Extensions)
	}
	labels, err := f.topK.readLabels(&f.inputs.limits)
	if err != nil {
		return err
	}

	model, err := f.target.load(cmd, args[0], f.inputs.shapes)
	if err != nil {
		return err
	}
	defer model.Close()
	holdsOne := f.output != "" && format != ".npz"
	if outputs := portList(model.Outputs()); holdsOne && len(outputs) != 1 {
		return usageErrorf("%s holds one output, but the model has %v; use .npz", format, outputs)
	}
	if fault := model.Metadata()[ir.MetadataFault]; fault != "" {
		note(cmd, "ignoring a part of the model's metadata: %s", fault)
	}

	given, err := f.inputs.readRuns(cmd, model.Model, args[1:])
	if err != nil {
		return err
	}
	if holdsOne && len(given.runs) > 1 {
		return usageErrorf("%s holds one output, but there are %d runs; use .npz", format, len(given.runs))
	}
	if format == ".wav" {
		if err := f.inputs.sound.checkOutput(model.Outputs()[0]); err != nil {
			return err
		}
	}
	outputs, out, err := runInTurn(cmd, model.Model, given)
	if err != nil {
		return err
	}

	report := newTable(cmd)
	if f.topK.wanted() {
		if err := f.topK.printRuns(report, outputs, len(given.runs), out, labels); err != nil {
			return err
		}
	} else {
		printResults(report, outputs, out)
	}

	if f.output != "" {
		if err := save(f.output, func(w io.Writer) error { return f.encode(w, outputs, out) }); err != nil {
			return err
		}
	}
	for _, p := range outputs {
		if member := npy.MemberName(p.Name); format == ".npz" && member != p.Name {
			note(cmd, "output %q is saved as %q, which is safe to unzip", p.Name, member)
		}
	}
	return report.Flush()
}

func (f *runFlags) encode(w io.Writer, outputs portList, out anylane.Tensors) error {
	format := extension(f.output)
	if format == ".npz" {
		return npy.WriteArchive(w, out)
	}
	only := out[outputs[0].Name]
	if format == ".npy" {
		return npy.Write(w, only)
	}
	if format == ".wav" {
		return f.inputs.sound.writeWAV(w, only)
	}
	normalisation, profile := f.inputs.preprocess.forOutput(outputs[0], only)
	photo, err := picture.Image(only, normalisation)
	if err != nil {
		return fmt.Errorf("the output is %v: %w", only, err)
	}
	return picture.Encoders[format].Encode(w, photo, profile)
}
