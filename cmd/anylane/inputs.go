package main

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/cmd/anylane/internal/picture"
	"github.com/anylane/anylane/internal/npy"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
	"github.com/anylane/anylane/internal/plan"
	"github.com/anylane/anylane/tensor"
)

// inputFlags say how the files of a command line become a model's inputs.
type inputFlags struct {
	preprocess preprocessFlags
	sound      soundFlags
	shapes     shapeFlag
	limits     fileLimits
}

func (f *inputFlags) addFlags(cmd *cobra.Command) {
	f.preprocess.addFlags(cmd)
	f.sound.addFlags(cmd)
	f.shapes.addFlag(cmd)
	f.limits.addFlags(cmd)
}

// An inputFile is an array, a photo or a sound from a file, before it is matched to an input.
type inputFile struct {
	file    string
	input   string // empty for the first that nothing else names
	run     int    // counted from 0, or everyRun
	array   *tensor.Tensor
	photo   *image.RGBA
	profile picture.Profile // of the photo
	sound   []byte          // still encoded, because its input decides how it is converted
}

// givenInputs are what the files of a command line come to.
type givenInputs struct {
	runs       []anylane.Tensors // at least one
	isNumbered bool              // the files name their runs
	ports      portList          // as --shape has constrained them
}

// read is readRuns for a command that needs only the first run's inputs.
func (f *inputFlags) read(cmd *cobra.Command, model *anylane.Model, args []string) (anylane.Tensors, portList, error) {
	given, err := f.readRuns(cmd, model, args)
	if err != nil {
		return nil, nil, err
	}
	return given.runs[0], given.ports, nil
}

// readRuns takes arguments of the form FILE or NAME=FILE.
func (f *inputFlags) readRuns(cmd *cobra.Command, model *anylane.Model, args []string) (givenInputs, error) {
	ports, err := f.shapes.constrain(model.Inputs())
	if err != nil {
		return givenInputs{}, err
	}

	var files []inputFile
	for _, arg := range args {
		offers, err := f.readArgument(cmd, model, arg, ports)
		if err != nil {
			return givenInputs{}, err
		}
		files = append(files, offers...)
	}
	groups, isNumbered, err := groupByRun(files)
	if err != nil {
		return givenInputs{}, err
	}

	given := givenInputs{isNumbered: isNumbered, ports: ports}
	for _, group := range groups {
		in, err := f.match(cmd, group, ports)
		if err != nil {
			return givenInputs{}, err
		}
		given.runs = append(given.runs, in)
	}
	return given, nil
}

// match gives each of a run's files to an input.
func (f *inputFlags) match(cmd *cobra.Command, files []inputFile, ports portList) (_ anylane.Tensors, err error) {
	var named, unnamed []inputFile
	for _, o := range files {
		if o.input != "" {
			named = append(named, o)
		} else {
			unnamed = append(unnamed, o)
		}
	}

	in := anylane.Tensors{}
	for _, o := range append(named, unnamed...) {
		i := slices.IndexFunc(ports, func(p anylane.Port) bool {
			return in[p.Name] == nil && (o.input == "" || o.input == p.Name)
		})
		switch {
		case i < 0 && o.input != "":
			return nil, usageErrorf("input %q is given twice", o.input)
		case i < 0:
			return nil, usageErrorf("no input is left for %s; the model has %v", o.file, ports)
		}
		if in[ports[i].Name], err = f.toTensor(cmd, o, ports[i]); err != nil {
			return nil, fmt.Errorf("%s, for input %q: %w", o.file, ports[i].Name, err)
		}
	}
	return in, nil
}

func (f *inputFlags) toTensor(cmd *cobra.Command, o inputFile, port anylane.Port) (*tensor.Tensor, error) {
	if o.photo != nil {
		return f.preprocess.tensorOf(cmd, o, port, f.limits.image())
	}
	if o.sound != nil {
		return f.sound.tensorOf(cmd, o.sound, port, &f.limits)
	}
	if shape, ok := f.shapes[port.Name]; ok && !slices.Equal(shape, o.array.Shape()) {
		return nil, usageErrorf("it is %v, but --shape says %v", o.array, shape)
	}
	t, err := convert(o.array, port.Type)
	if err != nil {
		return nil, fmt.Errorf("it is %v, expected %v, and %w", o.array, port, err)
	}
	if t != o.array && o.run <= 0 { // once is enough for a long sequence
		note(cmd, "input %q: converted from %v to %v", port.Name, o.array.Type(), port.Type)
	}
	return t, nil
}

// splitArgument allows for "=" in both names and paths.
func splitArgument(cmd *cobra.Command, model *anylane.Model, arg string, ports portList) (input, file string, err error) {
	if _, err := os.Stat(arg); err == nil {
		return "", arg, nil
	}
	for _, p := range ports {
		if rest, ok := strings.CutPrefix(arg, p.Name+"="); ok && len(p.Name) > len(input) {
			input, file = p.Name, rest
		}
	}
	if input != "" {
		return input, file, nil
	}
	if name, _, ok := strings.Cut(arg, "="); ok {
		if err := refuseInitialiser(cmd, model, name); err != nil {
			return "", "", usageError{err}
		}
		return "", "", usageErrorf("there is no file %q and no input %q; the model has %v", arg, name, ports)
	}
	return "", arg, nil
}

// readArgument tells formats apart by their contents, except for .pb, which has no mark.
func (f *inputFlags) readArgument(
	cmd *cobra.Command, model *anylane.Model, arg string, ports portList,
) ([]inputFile, error) {
	input, file, err := splitArgument(cmd, model, arg, ports)
	if err != nil {
		return nil, err
	}
	data, err := f.limits.read(file)
	if err != nil {
		return nil, err
	}

	offers := []inputFile{{file: file, input: input, run: everyRun}}
	o := &offers[0]
	switch {
	case bytes.HasPrefix(data, []byte(npy.Magic)):
		o.array, err = npy.Read(bytes.NewReader(data))
	case bytes.HasPrefix(data, []byte(npy.ArchiveMagic)):
		offers, err = f.unpackArchive(cmd, model, *o, data, ports)
	case strings.EqualFold(filepath.Ext(file), ".pb"):
		var name string
		name, o.array, err = onnxfile.ReadTensor(data)
		if input == "" && ports.has(name) {
			o.input = name
		} else if input == "" && err == nil {
			err = refuseInitialiser(cmd, model, name)
		}
	default:
		o.profile = picture.ProfileOf(data)
		o.photo, err = picture.Decode(data, f.limits.image())
		if err != nil && isSound(file, data) {
			o.sound, err = data, nil
		} else if errors.Is(err, image.ErrFormat) {
			err = errors.New("it is not .npy, .npz, .pb, an image (" + picture.Formats + ") or sound (" + soundFormats + ")")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return offers, nil
}

// refuseInitialiser fails if the model lists a name as an input but gives it a value. An array of that name is meant to
// override the value, so that to ignore it, or to give it to another input, would be a wrong answer. The name must not be
// one of the model's inputs: the library then refuses it before anything runs, and says why.
func refuseInitialiser(cmd *cobra.Command, model *anylane.Model, name string) error {
	_, err := model.Run(cmd.Context(), anylane.Tensors{name: nil})
	if refusal, ok := errors.AsType[*anylane.InputError](err); ok && refusal.Got == plan.GotInitialiser {
		return err
	}
	return nil
}

// unpackArchive takes arrays by name, and unpacks no others. A lone array serves like a .npy file, whatever its name.
func (f *inputFlags) unpackArchive(
	cmd *cobra.Command, model *anylane.Model, whole inputFile, data []byte, ports portList,
) ([]inputFile, error) {
	archive, err := npy.OpenArchive(data)
	if err != nil {
		return nil, err
	}

	var offers []inputFile
	var used, unused []string
	var size uint64
	for _, name := range slices.Sorted(maps.Keys(archive)) {
		if whole.input == "" && !ports.has(name) {
			if err := refuseInitialiser(cmd, model, name); err != nil {
				return nil, err
			}
		}

		o := whole
		run, input, isNumbered := splitRun(name, ports)
		if whole.input == "" && ports.has(name) {
			o.input = name
		} else if whole.input == "" && isNumbered {
			o.run, o.input = run, input
		} else if name != whole.input && len(archive) > 1 {
			unused = append(unused, name)
			continue
		}
		size += archive.Size(name)
		if err := f.limits.checkBytes(max(size, archive.Size(name))); err != nil { // the sum may have wrapped round
			return nil, fmt.Errorf("unpacked, %w", err)
		}
		offers = append(offers, o)
		used = append(used, name)
	}

	if len(offers) == 0 {
		return nil, fmt.Errorf("its arrays are named %q, but the model has %v", unused, ports)
	}
	if len(unused) > 0 && whole.input == "" {
		note(cmd, "%s: ignoring %q, for which the model has no input", whole.file, unused)
	} else if len(unused) > 0 {
		note(cmd, "%s: taking %q, and ignoring %q", whole.file, whole.input, unused)
	}

	for i, name := range used {
		if offers[i].array, err = archive.Read(name); err != nil {
			return nil, err
		}
	}
	return offers, nil
}

// A portList prints as a phrase for an error message.
type portList []anylane.Port

func (l portList) has(name string) bool {
	return slices.ContainsFunc(l, func(p anylane.Port) bool { return p.Name == name })
}

func (l portList) String() string {
	const most = 8 // a decoder has dozens
	var parts []string
	for _, p := range l[:min(len(l), most)] {
		parts = append(parts, fmt.Sprintf("%q %v", p.Name, p))
	}
	switch {
	case len(l) == 0:
		return "none"
	case len(l) > most:
		parts = append(parts, fmt.Sprintf("and %d more", len(l)-most))
	}
	return strings.Join(parts, ", ")
}
