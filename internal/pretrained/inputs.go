package pretrained

import (
	"fmt"
	"slices"
	"strings"

	"github.com/x448/float16"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/tensor"
)

// The names that exporters give the inputs and outputs of a transformer.
const (
	InputIDs      = "input_ids"
	AttentionMask = "attention_mask"
	TokenTypeIDs  = "token_type_ids"
	PositionIDs   = "position_ids"
	Logits        = "logits"
)

// Config is what this package and its users read from config.json.
type Config struct {
	ModelType        string            `json:"model_type"`
	IsEncoderDecoder bool              `json:"is_encoder_decoder"`
	MaxPositions     int               `json:"max_position_embeddings"`
	Positions        int               `json:"n_positions"` // the same, in GPT-2 and its kin
	HiddenSize       int               `json:"hidden_size"`
	Heads            List[int]         `json:"num_attention_heads"`
	HeadSize         int               `json:"head_dim"`
	PadID            int               `json:"pad_token_id"`
	StartIDs         List[int]         `json:"bos_token_id"`
	EndIDs           List[int]         `json:"eos_token_id"`
	Labels           map[string]string `json:"id2label"`
	ProblemType      string            `json:"problem_type"`
	// Text has the sizes of the language model within a model of images and text.
	Text struct {
		MaxPositions int `json:"max_position_embeddings"`
	} `json:"text_config"`
}

// FindPort returns the port of a name.
func FindPort(ports []anylane.Port, name string) (anylane.Port, bool) {
	i := slices.IndexFunc(ports, func(p anylane.Port) bool { return p.Name == name })
	if i < 0 {
		return anylane.Port{}, false
	}
	return ports[i], true
}

// Integers returns values in the type that an input has.
func Integers(port anylane.Port, values []int, shape ...int) *tensor.Tensor {
	switch port.Type {
	case tensor.Int32:
		return converted(values, shape, func(v int) int32 { return int32(v) })
	case tensor.Bool:
		return converted(values, shape, func(v int) bool { return v != 0 })
	case tensor.Float32:
		return converted(values, shape, func(v int) float32 { return float32(v) })
	default:
		return converted(values, shape, func(v int) int64 { return int64(v) })
	}
}

// Floats returns values in the type that an input has.
func Floats(port anylane.Port, values []float32, shape ...int) *tensor.Tensor {
	switch port.Type {
	case tensor.Float16:
		return converted(values, shape, float16.Fromfloat32)
	case tensor.BFloat16:
		return converted(values, shape, tensor.ToBF16)
	default:
		return tensor.Of(values, shape...)
	}
}

// Float32s returns the elements of an output, which it may share.
func Float32s(t *tensor.Tensor) ([]float32, error) {
	switch t.Type() {
	case tensor.Float16:
		return widened(t, float16.Float16.Float32)
	case tensor.BFloat16:
		return widened(t, tensor.BF16.Float32)
	default:
		return tensor.Data[float32](t)
	}
}

func widened[Half tensor.Element](t *tensor.Tensor, widen func(Half) float32) ([]float32, error) {
	halves, err := tensor.Data[Half](t)
	if err != nil {
		return nil, err
	}
	return tensor.Data[float32](converted(halves, t.Shape(), widen))
}

func converted[From any, To tensor.Element](values []From, shape []int, convert func(From) To) *tensor.Tensor {
	result := make([]To, len(values))
	for i, v := range values {
		result[i] = convert(v)
	}
	return tensor.Of(result, shape...)
}

// PresentOf returns the output that holds the next value of an input of a decoder's state, or "" for any other input.
func PresentOf(input string) string {
	if layer, ok := strings.CutPrefix(input, "past_key_values."); ok {
		return "present." + layer
	}
	if rest, ok := strings.CutPrefix(input, "past_"); ok {
		return "present_" + rest
	}
	return ""
}

// EmptyPast returns an input of a decoder's state as it is before the first token.
func (c Config) EmptyPast(port anylane.Port, batch int) (*tensor.Tensor, error) {
	shape := slices.Clone(port.Shape)
	if len(shape) == 4 && shape[3] < 0 { // ONNX Runtime GenAI's builder may leave the size of a head open
		shape[3] = c.HeadSize
		if c.HeadSize == 0 && len(c.Heads) > 0 {
			shape[3] = c.HiddenSize / max(c.Heads[0], 1)
		}
	}
	if len(shape) < 2 || len(shape) == 4 && shape[3] <= 0 {
		return nil, fmt.Errorf("the input %q is %v, and the model's files do not say what shape it starts with", port.Name, port)
	}

	for axis, size := range shape {
		shape[axis] = max(size, 0)
	}
	shape[0] = batch
	past := tensor.New(port.Type, shape...)
	return past, past.Err()
}

// UnknownInput is the error for an input that a task cannot fill.
func UnknownInput(port anylane.Port) error {
	return fmt.Errorf("the model has the input %q, for which there is no value; run it with package anylane", port.Name)
}
