package speech

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/pretrained"
)

const encoderOutput = "last_hidden_state"

// maxLayers is far beyond any Whisper.
const maxLayers = 1024

// loadGraphs names the outputs that it needs. Some exports also give every layer's attention weights, which take more memory than all
// the rest of a run.
func (t *Transcriber) loadGraphs(folder pretrained.Folder, config modelConfig, options []anylane.Option) error {
	encoder, decoder, err := findGraphs(folder)
	if err != nil {
		return err
	}
	t.encoder, err = folder.Load(encoder, append(slices.Clip(options), anylane.Outputs(encoderOutput))...)
	if err != nil {
		return err
	}
	if len(t.encoder.Inputs()) != 1 {
		return errors.Join(fmt.Errorf("%s is no encoder of Whisper, whose one input is the features", encoder), t.encoder.Close())
	}

	outputs := anylane.Outputs(decoderOutputs(decoder, min(config.Layers, maxLayers))...)
	t.decoder, err = folder.LoadDecoder(decoder, config.Config, append(slices.Clip(options), outputs))
	if err != nil {
		return errors.Join(err, t.encoder.Close())
	}
	return nil
}

func findGraphs(folder pretrained.Folder) (encoder, decoder string, err error) {
	encoder, decoder = folder.Chosen(0), folder.Chosen(1)
	if encoder == "" {
		encoder, err = folder.FindGraph("encoder_model.onnx")
	}
	if decoder == "" && err == nil {
		decoder, err = folder.FindGraph("decoder_model_merged.onnx", "decoder_model.onnx")
	}
	if strings.HasPrefix(path.Base(decoder), "decoder_with_past") {
		err = fmt.Errorf("%s cannot take the first step; choose a merged decoder", decoder)
	}
	return encoder, decoder, err
}

// decoderOutputs returns the logits, and the KV cache unless the file is optimum's decoder without one.
func decoderOutputs(file string, layers int) []string {
	outputs := []string{pretrained.Logits}
	if name := path.Base(file); strings.HasPrefix(name, "decoder_model") && !strings.Contains(name, "merged") {
		return outputs
	}
	for layer := range layers {
		for _, part := range []string{"decoder.key", "decoder.value", "encoder.key", "encoder.value"} {
			outputs = append(outputs, fmt.Sprintf("present.%d.%s", layer, part))
		}
	}
	return outputs
}
