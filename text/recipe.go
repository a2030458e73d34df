package text

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/anylane/anylane/internal/pretrained"
)

// A recipe is what the files of sentence-transformers say about the steps before and after the graph.
type recipe struct {
	isStated      bool // the model has such files
	prompt        string
	lowerCase     bool
	maxTokens     int // 0 if they do not say
	poolings      []pooling
	normalise     bool
	unknownModule string // one that has weights, such as Dense, and so must be part of the graph
}

type module struct{ Path, Type string }

func readRecipe(folder pretrained.Folder) (r recipe, err error) {
	var modules []module
	if err := folder.ReadOptional("modules.json", &modules); err != nil {
		return r, err
	}
	if err := r.readInputSteps(folder); err != nil {
		return r, err
	}

	r.isStated = modules != nil
	if !r.isStated { // a copy of a model may have kept its pooling alone
		r.normalise = true
		err = r.readPooling(folder, "1_Pooling")
		if errors.Is(err, fs.ErrNotExist) {
			r.poolings, err = []pooling{meanPooling}, nil
		}
		return r, err
	}

	for _, m := range modules {
		switch kind := m.Type[strings.LastIndex(m.Type, ".")+1:]; kind {
		case "Transformer":
		case "Pooling":
			if err := r.readPooling(folder, m.Path); err != nil {
				return r, err
			}
		case "Normalize":
			r.normalise = true
		default:
			r.unknownModule = kind
		}
	}
	if r.poolings == nil {
		r.poolings = []pooling{meanPooling}
	}
	return r, nil
}

func (r *recipe) readInputSteps(folder pretrained.Folder) error {
	var transformer struct {
		MaxLength int  `json:"max_seq_length"`
		LowerCase bool `json:"do_lower_case"`
	}
	var whole struct {
		Prompts map[string]string `json:"prompts"`
		Default string            `json:"default_prompt_name"`
	}
	err := errors.Join(
		folder.ReadOptional("sentence_bert_config.json", &transformer),
		folder.ReadOptional("config_sentence_transformers.json", &whole),
	)
	r.maxTokens, r.lowerCase, r.prompt = transformer.MaxLength, transformer.LowerCase, whole.Prompts[whole.Default]
	return err
}

func (r *recipe) readPooling(folder pretrained.Folder, directory string) error {
	file := path.Join(directory, "config.json")
	var flags map[string]any
	var named struct {
		Modes pretrained.List[string] `json:"pooling_mode"`
	}
	if err := folder.ReadJSON(file, &flags); err != nil {
		return err
	}
	if err := folder.ReadJSON(file, &named); err != nil {
		return err
	}
	if includes, isStated := flags["include_prompt"].(bool); isStated && !includes && r.prompt != "" {
		return fmt.Errorf("%s leaves the default prompt out of the pooling, which is not supported", file)
	}

	names := named.Modes
	for _, mode := range poolingModes {
		if isSet, _ := flags[mode.flag].(bool); isSet && named.Modes == nil {
			names = append(names, mode.name)
		}
	}
	if len(names) == 0 {
		return fmt.Errorf("%s names no pooling mode", file)
	}
	for _, name := range names {
		i := slices.IndexFunc(poolingModes, func(mode poolingMode) bool { return mode.name == name })
		if i < 0 {
			return fmt.Errorf("%s has the unknown pooling mode %q", file, name)
		}
		r.poolings = append(r.poolings, poolingModes[i].pool)
	}
	return nil
}
