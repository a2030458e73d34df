package main

import (
	"bytes"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/unicode"

	"github.com/anylane/anylane/audio"
	"github.com/anylane/anylane/internal/npy"
	tiny "github.com/anylane/anylane/internal/testing/tinymodels"
	"github.com/anylane/anylane/tensor"
)

func (s *shell) writeFolder(name string, files fstest.MapFS) { s.check(os.CopyFS(s.path(name), files)) }

// pipe gives a command its standard input, and returns all that it prints, and then its error.
func (s *shell) pipe(input, line string) string {
	cmd := s.command(line)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	if err != nil {
		return string(output) + err.Error()
	}
	return string(output)
}

func meanEmbedder() fstest.MapFS {
	files := tiny.Embedder("batch", "tokens")
	files["modules.json"] = tiny.JSON([]tiny.Object{{"type": "Transformer"}})
	return files
}

func TestEmbed(t *testing.T) {
	s := newShell(t)
	s.writeFolder("model", meanEmbedder())
	const rows = "3.75 0 4\n2.5 0 2\n4.25 0 4\n"
	s.match(s.succeeds("embed model", "a c", "", "c c"), `\A`+rows+`\z`)
	s.match(s.succeeds("embed model --json", "a c"), `\A\[\[3.75,0,4\]\]\n\z`)

	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("a c\r\n\r\nc c\r\n")
	s.check(err)
	for _, input := range []string{"a c\n\nc c\n", "a c\n\nc c", "\ufeffa c\r\n\r\nc c\r\n", "a c\r\rc c\r", "a c\r\r\n\r\r\nc c", wide} {
		s.match(s.pipe(input, "embed model"), `\A`+rows+`\z`)
	}
	s.match(s.pipe("a\ncaf\xe9\n", "embed model"), `line 2 .* UTF-8`)
	s.match(s.pipe(wide[2:], "embed model"), `line 1 .* UTF-8`)

	s.match(s.succeeds("embed model -o out.npy", "a c", "c c"), `\A\z`)
	array, err := npy.Read(bytes.NewReader(s.read("out.npy")))
	s.check(err)
	if got, _ := tensor.Data[float32](array); array.String() != "float32[2 3]" || got[3] != 4.25 {
		t.Errorf("got %v, %v", array, got)
	}

	long := strings.Repeat("[", 20)
	s.match(s.succeeds("embed model --truncate "+long), ` 12$`)
	s.refuses(exitFailure, map[string]string{
		"embed model a " + long: `text 2 of 2 is too long.*--truncate`, "embed owner/repo a": `hf:OWNER/REPO`,
		"embed model a -o absent/out.npy": `no folder absent`, "embed model a --device opencl:0": `ANYLANE_OPENCL`,
	})
	s.refuses(exitUsage, map[string]string{
		"embed": `name a model`, "embed model": `no text`, "embed model a -o out.txt": `\.npy`, "embed model/onnx/model.onnx a": `one file`,
	})
}

func TestEmbedFromTheHub(t *testing.T) {
	s := newShell(t)
	hub := s.useHub()
	push := func(folder, graph string) {
		files := map[string]string{"onnx/another.onnx": "broken"}
		for name, file := range meanEmbedder() {
			files[folder+strings.Replace(name, "onnx/model.onnx", graph, 1)] = string(file.Data)
		}
		if graph == "model.safetensors" {
			delete(files, "onnx/another.onnx")
		}
		hub.Push("main", files)
	}

	push("", "model.safetensors")
	s.refuses(exitFailure, map[string]string{"embed hf:owner/repo a": `optimum-cli export onnx --model owner/repo `})
	push("", "onnx/small.onnx")
	s.refuses(exitFailure, map[string]string{"embed hf:owner/repo a": `onnx/another.onnx, onnx/small.onnx; choose with --file`})
	s.match(s.succeeds("embed hf:owner/repo a --file ./onnx/small.onnx"), `^3 0 3$`)
	push("cpu/", "model.onnx")
	s.match(s.succeeds("embed hf:owner/repo/cpu/ a"), `^3 0 3$`)
	s.match(s.succeeds("tokenize hf:owner/repo/cpu/tokenizer.json a --json"), `^\[2,4,3\]$`)

	hub.Endpoint.Close()
	s.match(s.succeeds("embed hf:owner/repo/cpu a"), `^3 0 3$`)
	s.set("HF_HUB_OFFLINE", "1")
	s.match(s.succeeds("embed hf:owner/repo/cpu a"), `^3 0 3$`)
}

func TestRerank(t *testing.T) {
	s := newShell(t)
	s.writeFolder("model", tiny.Classifier())
	s.match(s.succeeds("rerank model b a", "c c"), `\A +9.0000  c c\n +2.0000  a\n\z`)
	var ranked []rankedText
	s.decode(s.pipe("a\nc c\n", "rerank model b --json"), &ranked)
	if !slices.Equal(ranked, []rankedText{{1, 9, "c c"}, {0, 2, "a"}}) {
		t.Errorf("got %v", ranked)
	}
	s.refuses(exitUsage, map[string]string{"rerank model": `name a query`})
}

func TestChat(t *testing.T) {
	s := newShell(t)
	// After a message of one letter, the prompt has 6 tokens, and then 14.
	script := slices.Concat(tiny.Rows([]byte("012345a\x1b")...), tiny.Rows(tiny.End), tiny.Rows([]byte("56789b\n")...), tiny.Rows(tiny.End))
	s.writeFolder("model", tiny.LanguageModel(tiny.Length, slices.Insert(script, 14, script[0])))
	s.match(s.succeeds("chat model x"), `\Aa\\x1b\n\z`)
	s.match(s.pipe("x\n\ny\n", "chat model --json"), `\A\{"reply":"a\\u001b"\}\n\{"reply":"b\\n"\}\n\z`)
	s.match(s.succeeds("chat model x --plain --stop 4"), `\A123\n\z`)
	stdout, stderr := s.exits(0, "chat model x --system y --max-tokens 2 --temperature 0.5 --seed 1")
	s.match(stdout+stderr, `\A67\n.*cut at 2 tokens`)
	s.refuses(exitUsage, map[string]string{
		"chat model two words": `put quotes`, "chat model --plain": `needs a PROMPT`, "chat model x --top-k 3": `need --temperature`,
		"chat model x --temperature NaN": `from 0 up`,
	})
}

func TestTranscribe(t *testing.T) {
	s := newShell(t)
	s.writeFolder("model", tiny.Whisper(tiny.Rows(tiny.German, 0, tiny.Tick+5, ' ', 'a', '&', tiny.Tick+20, tiny.End)))
	clip := audio.Clip{Samples: make([]float32, 2*2*8000), Rate: 8000, Channels: 2}
	var silence, sound bytes.Buffer
	s.check(clip.WriteWAV(&silence))
	for i := range clip.Samples {
		clip.Samples[i] = float32(math.Sin(float64(i) / 5))
	}
	s.check(clip.WriteWAV(&sound))
	s.write("talk.wav", sound.Bytes())

	s.match(s.succeeds("transcribe model talk.wav"), `\Aa&\na&\n\z`)
	s.match(s.pipe(sound.String(), "transcribe model -"), `\Atranscribing 00:00:02.000\na&\na&\n\z`)
	s.match(s.pipe(silence.String(), "transcribe model -"), `no speech was heard\n\z`)
	for file, want := range map[string]string{
		"out.txt": "a&\na&\n",
		"out.SRT": "1\n00:00:00,100 --> 00:00:00,400\na&\n\n2\n00:00:01,100 --> 00:00:01,400\na&\n\n",
		"out.vtt": "WEBVTT\n\n00:00:00.100 --> 00:00:00.400\na&amp;\n\n00:00:01.100 --> 00:00:01.400\na&amp;\n\n",
	} {
		if s.succeeds("transcribe model talk.wav -o "+file) != "" || string(s.read(file)) != want {
			t.Errorf("%s has %q, want %q", file, s.read(file), want)
		}
	}
	var got transcript
	s.decode(s.succeeds("transcribe model talk.wav --json"), &got)
	if got.Language != "de" || got.Text != "a& a&" || got.Segments[1] != (timedSegment{1.1, 1.4, "a&"}) {
		t.Errorf("got %+v", got)
	}

	s.refuses(exitFailure, map[string]string{
		"transcribe model absent.wav": `absent.wav`, "transcribe model model/config.json": `config.json`,
		"transcribe model talk.wav --language xx": `expected one of de en`, "transcribe model talk.wav --decoder absent.onnx": `absent.onnx`,
	})
	s.refuses(exitUsage, map[string]string{"transcribe model": `name a recording`, "transcribe model talk.wav -o talk.wav": `\.srt`})
}

func TestTokenize(t *testing.T) {
	s := newShell(t)
	s.writeFolder("model", tiny.Classifier())
	s.match(s.succeeds("tokenize model --device cpu", "a é"), `\A2 +\[CLS\] +""\n4 +a +"a"\n1 +\[UNK\] +"é"\n3 `)
	input := "\ufeff\"a\\nb [SEP]\"\r\n\"\"\r\n\r\n\"" + strings.Repeat("c ", 50_000) + "\""
	s.match(s.pipe(input, "tokenize model/tokenizer.json --json"), `\A\[2,4,5,3,3\]\n\[2,3\]\n\[2,(6,)+3\]\n\z`)
	for _, bad := range []string{"a", "null", `["a"]`} {
		s.match(s.pipe("\"a\"\n"+bad, "tokenize model --json"), `line 2 .* no JSON string`, `exit status 1`)
	}
}
