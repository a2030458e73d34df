package speech

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/anylane/anylane/internal/pretrained"
	"github.com/anylane/anylane/tokenizer"
)

// longestPrompt is the start, the language and the task.
const longestPrompt = 3

// A vocabulary is the special tokens of Whisper. Text comes before them all, and timestamps after.
type vocabulary struct {
	Languages       map[string]int `json:"lang_to_id"` // by spelling, as in "<|en|>"
	Suppressed      []int          `json:"suppress_tokens"`
	LatestFirstTick int            `json:"max_initial_timestamp_index"`
	IsMultilingual  *bool          `json:"is_multilingual"`
	Language        string         `json:"language"`
	Task            string         `json:"task"`
	Forced          [][2]int       `json:"forced_decoder_ids"` // positions and tokens

	defaults                                                  settings
	end, start, translate, transcribe, noSpeech, noTimestamps int
}

func (v vocabulary) firstTimestamp() int { return v.noTimestamps + 1 }

func readVocabulary(folder pretrained.Folder, words *tokenizer.Tokenizer) (vocabulary, error) {
	v := vocabulary{LatestFirstTick: 50}
	// An older model has these fields in the first file alone.
	if err := errors.Join(folder.ReadJSON("config.json", &v), folder.ReadOptional("generation_config.json", &v)); err != nil {
		return v, err
	}
	var err error
	find := func(spellings ...string) int {
		for _, spelling := range spellings {
			if id, ok := words.ID(spelling); ok {
				return id
			}
		}
		err = fmt.Errorf("tokenizer.json has no token %s, which Whisper needs", spellings[0])
		return 0
	}
	v.end, v.start = find("<|endoftext|>"), find("<|startoftranscript|>")
	v.translate, v.transcribe = find("<|translate|>"), find("<|transcribe|>")
	v.noSpeech, v.noTimestamps = find("<|nospeech|>", "<|nocaptions|>"), find("<|notimestamps|>")
	if err != nil {
		return v, err
	}

	// An older or a fine-tuned model's file may not list the languages. Their tokens lie between the start and the tasks, and the
	// vocabulary of the models for English alone is one shorter.
	const multilingualEnd = 50257
	if v.IsMultilingual != nil && !*v.IsMultilingual {
		v.Languages = nil
	} else if v.Languages == nil && (v.IsMultilingual != nil || v.end == multilingualEnd) {
		v.Languages = map[string]int{}
		for id := v.start + 1; id < v.translate; id++ {
			spelling, _ := words.Token(id)
			v.Languages[spelling] = id
		}
	}
	ids := slices.Concat(slices.Collect(maps.Values(v.Languages)), []int{v.end, v.start, v.translate, v.transcribe, v.noSpeech})
	if slices.Min(ids) < v.end || slices.Max(ids) > v.noTimestamps {
		return v, errors.New("the special tokens in generation_config.json and tokenizer.json are not in Whisper's order")
	}
	v.readDefaults()
	return v, nil
}

// readDefaults takes the language and the task that a fine-tuned model states, in the newer way or the older.
func (v *vocabulary) readDefaults() {
	if len(v.Languages) == 0 {
		return
	}
	v.defaults = settings{codeOf(v.Language), v.Task == "translate"}
	if v.defaults.language != "" || v.Task != "" {
		return
	}
	for _, forced := range v.Forced {
		v.defaults.translate = v.defaults.translate || forced[1] == v.translate
		for language, id := range v.Languages {
			if id == forced[1] {
				v.defaults.language = codeOf(language)
			}
		}
	}
}

// check refuses what the model cannot do.
func (v vocabulary) check(s settings) error {
	if len(v.Languages) == 0 {
		if s.translate || s.language != "" && s.language != "en" {
			return errors.New("the model knows only English; for another language or a translation, choose a multilingual one")
		}
		return nil
	}
	if _, ok := v.Languages[spelling(s.language)]; ok || s.language == "" {
		return nil
	}
	var codes []string
	for language := range v.Languages {
		codes = append(codes, codeOf(language))
	}
	slices.Sort(codes)
	return fmt.Errorf("the model has no language %q, expected one of %s", s.language, strings.Join(codes, " "))
}

// likeliestLanguage takes the logits that follow the start token.
func (v vocabulary) likeliestLanguage(logits []float32) string {
	best := spelling("en")
	for _, language := range slices.Sorted(maps.Keys(v.Languages)) {
		if current, ok := v.Languages[best]; !ok || logits[v.Languages[language]] > logits[current] {
			best = language
		}
	}
	return codeOf(best)
}

// prompt returns the tokens that start a window.
func (v vocabulary) prompt(s settings) []int {
	switch {
	case len(v.Languages) == 0:
		return []int{v.start}
	case s.translate:
		return []int{v.start, v.Languages[spelling(s.language)], v.translate}
	default:
		return []int{v.start, v.Languages[spelling(s.language)], v.transcribe}
	}
}
