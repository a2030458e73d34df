package speech_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/anylane/anylane/audio"
	tiny "github.com/anylane/anylane/internal/testing/tinymodels"
	"github.com/anylane/anylane/speech"
)

const tick = tiny.Tick

func tone(seconds float64, rate, channels int) audio.Clip {
	samples := make([]float32, int(seconds*float64(rate))*channels)
	for i := range samples {
		samples[i] = float32(math.Sin(2*math.Pi*440*float64(i/channels)/float64(rate))) / 2
	}
	return audio.Clip{Samples: samples, Rate: rate, Channels: channels}
}

// hearing returns a model that takes the speech for German, and writes the same in each window.
func hearing(t *testing.T, noSpeech float32, rows ...tiny.Row) *speech.Transcriber {
	first := tiny.Row{tiny.English: 1, tiny.German: 2, tiny.NoSpeech: noSpeech}
	transcriber, err := speech.NewTranscriber(tiny.Whisper(slices.Concat([]tiny.Row{first, nil}, rows)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { transcriber.Close() })
	return transcriber
}

func transcript(ctx context.Context, transcriber *speech.Transcriber, clip audio.Clip, options ...speech.Option) (string, error) {
	var parts []string
	for s, err := range transcriber.Transcribe(ctx, clip, options...) {
		if err != nil {
			return strings.Join(parts, ", "), err
		}
		parts = append(parts, fmt.Sprintf("%s %v-%v %s", s.Language, s.Start.Seconds(), s.End.Seconds(), s.Text))
	}
	return strings.Join(parts, ", "), nil
}

func TestWindowsAndTimestamps(t *testing.T) {
	for name, c := range map[string]struct {
		rows    []tiny.Row
		seconds float64
		want    string
	}{
		"an unfinished segment is heard again": {
			tiny.Rows(tick+5, 'a', tick+20, tick+20, 'b', tick+40, tick+40, tiny.End), 1.5,
			"de 0.1-0.4 a, de 0.4-0.8 b, de 0.9-1.2 a, de 1.2-1.5 b",
		},
		"a finished one ends the window": {tiny.Rows(tick, 'a', tick+10, tiny.End), 2.5, "de 0-0.2 a, de 1-1.2 a, de 2-2.2 a"},
		"one segment fills the window":   {tiny.Rows(tick, 'a', 'b', tiny.End), 1.25, "de 0-1 ab, de 1-1.25 ab"},
		"a short recording":              {tiny.Rows(tick, 'a', tick+45, tiny.End), 0.3, "de 0-0.3 a"},
		"an empty recording":             {tiny.Rows(tick, 'a', tiny.End), 0, ""},
		"no text":                        {tiny.Rows(tick, tiny.End), 2, ""},
		"the form is kept": {[]tiny.Row{
			{'x': 9, tick + 11: 8, tick + 10: 7},                 // it starts with an early timestamp
			{tick + 12: 9, '#': 8, tiny.Start: 7, 'a': 6},        // then comes text that is not suppressed
			{tick + 10: 9, 'x': 5, tick + 15: 4.9, tick + 16: 4}, // a later time, which wins together with its neighbours
			{'x': 9, tick + 14: 8, tiny.End: 7},
		}, 1, "de 0.2-0.3 a"},
	} {
		for _, clip := range []audio.Clip{tone(c.seconds, 16000, 1), tone(c.seconds, 44100, 2)} {
			if got, err := transcript(t.Context(), hearing(t, 0, c.rows...), clip); got != c.want || err != nil {
				t.Errorf("%s, at %d Hz: got %q, %v; want %q", name, clip.Rate, got, err, c.want)
			}
		}
	}
}

func TestSilenceHasNoWords(t *testing.T) {
	sure := tiny.Rows(tick, 'a', tick+10, tiny.End)
	clip := tone(3.5, 16000, 1)
	clear(clip.Samples[:2*16000+400])
	if got, err := transcript(t.Context(), hearing(t, 9, sure...), clip); got != "de 2-2.2 a, de 3-3.2 a" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}

	unsure := tiny.Row{}
	for token := range 200 {
		unsure[token] = 0
	}
	unsure['a'] = 0.1
	rows := []tiny.Row{sure[0], unsure, unsure, sure[2], sure[3]}
	for noSpeech, want := range map[float32]string{0: "de 0-0.2 aa", 9: ""} {
		if got, err := transcript(t.Context(), hearing(t, noSpeech, rows...), tone(1, 16000, 1)); got != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestATextThatNeverEndsIsTriedAgain(t *testing.T) {
	rows := append(tiny.Rows(tick, 'a'), slices.Repeat([]tiny.Row{{'a': 1, tiny.End: 0.99}}, 12)...)
	got, err := transcript(t.Context(), hearing(t, 0, rows...), tone(1, 16000, 1))
	if n := strings.Count(got, "a"); n == 0 || n >= 12 || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestALongTextThatDoesNotRepeatIsKept(t *testing.T) {
	rows := tiny.Rows(tick, 'a', tick+25, tick+25)
	for _, letter := range "bcdefghijk" {
		rows = append(rows, tiny.Row{int(letter): 1, tiny.End: 0.99})
	}
	if got, err := transcript(t.Context(), hearing(t, 0, rows...), tone(1, 16000, 1)); got != "de 0-0.5 a, de 0.5-1 a" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAFineTunedModelsOwnLanguage(t *testing.T) {
	for _, c := range []struct {
		config tiny.Object
		want   string
	}{
		{tiny.Object{"is_multilingual": true, "forced_decoder_ids": [][]any{{1, nil}, {2, tiny.Transcribe}}}, "en"},
		{tiny.Object{"is_multilingual": true, "forced_decoder_ids": [][]any{{1, tiny.German}}}, "de"},
		{tiny.Object{"is_multilingual": true, "language": "German"}, "de"},
		{tiny.Object{"is_multilingual": true, "language": "<|de|>"}, "de"},
		{tiny.Object{"is_multilingual": false, "language": "de", "lang_to_id": tiny.Object{"<|de|>": tiny.German}}, "en"},
	} {
		files := tiny.Whisper([]tiny.Row{{tiny.English: 2, tiny.German: 1, tick: 0}, {'a': 1}, {tick: 1, 'a': 1}, {'a': 1}, {tiny.End: 1}})
		files["generation_config.json"] = tiny.JSON(c.config)
		files["processor_config.json"] = tiny.JSON(tiny.Object{"feature_extractor": tiny.Object{"chunk_length": 1, "feature_size": 8}})
		delete(files, "preprocessor_config.json")
		transcriber, err := speech.NewTranscriber(files)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := transcript(t.Context(), transcriber, tone(1, 16000, 1)); !strings.HasPrefix(got, c.want) || err != nil {
			t.Errorf("%v: got %q, %v", c.config, got, err)
		}
		transcriber.Close()
	}
}

func TestOptionsForManyGoroutines(t *testing.T) {
	transcriber, clip := hearing(t, 0, tiny.Rows(tick, 'a', tiny.End)...), tone(2, 16000, 1)
	var group sync.WaitGroup
	for want, option := range map[string]speech.Option{
		"de 0-1 a, de 1-2 a": speech.Translate(), "en 0-1 a, en 1-2 a": speech.Language("EN"),
		`the model has no language "xx", expected one of de en`: speech.Language("xx"),
	} {
		group.Go(func() {
			if got, err := transcript(t.Context(), transcriber, clip, nil, option); got != want && fmt.Sprint(err) != want {
				t.Errorf("got %q, %v; want %q", got, err, want)
			}
		})
	}
	group.Wait()

	for range transcriber.Transcribe(t.Context(), clip) {
		break // after which a further segment would panic
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := transcript(ended, transcriber, clip); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	clip.Samples[9] = float32(math.NaN())
	for _, bad := range []audio.Clip{clip, {Samples: []float32{1}}} {
		if got, err := transcript(t.Context(), transcriber, bad); err == nil {
			t.Errorf("got %q", got)
		}
	}
}

func TestBadModels(t *testing.T) {
	changed := func(name string, contents any) fs.FS {
		files := tiny.Whisper(nil)
		files[name] = tiny.JSON(contents)
		if contents == nil {
			delete(files, name)
		}
		return files
	}
	for want, files := range map[string]fs.FS{
		"expected a Whisper model":                         tiny.Classifier(),
		"no encoder_model.onnx, but has decoder_model_mer": changed("encoder_model.onnx", nil),
		"not Whisper's":                                    changed("preprocessor_config.json", tiny.Object{"hop_length": 0}),
		"Whisper's order":                                  changed("generation_config.json", tiny.Object{"lang_to_id": tiny.Object{"<|en|>": 9999}}),
		"last_hidden_state":                                speech.Using(tiny.Whisper(nil), "decoder_model_merged.onnx", ""),
		"choose a merged decoder":                          speech.Using(tiny.Whisper(nil), "", "decoder_with_past_model.onnx"),
	} {
		if _, err := speech.NewTranscriber(files); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
	}
}
