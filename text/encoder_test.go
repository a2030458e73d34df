package text_test

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"math"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/anylane/anylane"
	tiny "github.com/anylane/anylane/internal/testing/tinymodels"
	"github.com/anylane/anylane/internal/testing/tinyonnx"
	"github.com/anylane/anylane/text"
)

func load[T interface{ Close() error }](t *testing.T, open func(fs.FS, ...anylane.Option) (T, error), files fs.FS) T {
	t.Helper()
	task, err := open(files)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { task.Close() })
	return task
}

func equal(t *testing.T, got, want any, err error) {
	t.Helper()
	if difference := cmp.Diff(want, got, cmpopts.EquateApprox(1e-5, 1e-6)); difference != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, difference)
	}
}

func fails(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

func with(files, more fstest.MapFS) fstest.MapFS {
	files = maps.Clone(files)
	maps.Copy(files, more)
	maps.DeleteFunc(files, func(_ string, file *fstest.MapFile) bool { return file == nil })
	return files
}

func pooled(files fstest.MapFS, pooling tiny.Object, moreModules ...string) fstest.MapFS {
	modules := []tiny.Object{{"type": "sentence_transformers.models.Transformer"}, {"path": "p", "type": "models.Pooling"}}
	for _, kind := range moreModules {
		modules = append(modules, tiny.Object{"type": "models." + kind})
	}
	return with(files, fstest.MapFS{"modules.json": tiny.JSON(modules), "p/config.json": tiny.JSON(pooling)})
}

var (
	embedder = tiny.Embedder("batch", "tokens")
	mean     = tiny.Object{"pooling_mode": "mean"}
)

func TestPooling(t *testing.T) {
	// The ids of "a c" are 2 4 6 3, and the other text makes it padded.
	length := float32(math.Hypot(3.75, 4))
	for name, c := range map[string]struct {
		files fs.FS
		want  []float32
	}{
		"no files":   {embedder, []float32{3.75 / length, 0, 4 / length}},
		"mean":       {pooled(embedder, mean), []float32{3.75, 0, 4}},
		"normalised": {pooled(embedder, mean, "Normalize"), []float32{3.75 / length, 0, 4 / length}},
		"last":       {pooled(embedder, tiny.Object{"pooling_mode": "lasttoken"}), []float32{3, 0, 4}},
		"weighted":   {pooled(embedder, tiny.Object{"pooling_mode": []string{"weightedmean", "mean_sqrt_len_tokens"}}), []float32{4, 0, 4, 7.5, 0, 8}},
		"older files": {
			pooled(embedder, tiny.Object{"pooling_mode_max_tokens": true, "pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false}),
			[]float32{2, 0, 4, 6, 0, 4},
		},
		"prompt": {with(pooled(embedder, mean), fstest.MapFS{
			"sentence_bert_config.json":         {Data: []byte("\ufeff{\"do_lower_case\": true}\r\n")},
			"config_sentence_transformers.json": tiny.JSON(tiny.Object{"prompts": tiny.Object{"q": "B "}, "default_prompt_name": "q"}),
		}), []float32{4, 0, 5}},
	} {
		t.Run(name, func(t *testing.T) {
			vectors, err := load(t, text.NewEmbedder, c.files).Embed(t.Context(), []string{"a b c a", "a c"})
			if err != nil {
				t.Fatal(err)
			}
			equal(t, vectors[1], c.want, nil)
		})
	}
}

func TestBatchesKeepTheOrderForManyGoroutines(t *testing.T) {
	var texts []string
	var want [][]float32
	for i := range 700 {
		words := i * 7 % 11
		texts = append(texts, strings.Repeat("c ", words))
		want = append(want, []float32{float32(5+6*words) / float32(words+2), 0, float32(words + 2)})
	}
	for _, sizes := range [][2]any{{"batch", "tokens"}, {1, "tokens"}, {3, 12}, {"batch", 12}} {
		e := load(t, text.NewEmbedder, pooled(tiny.Embedder(sizes[0], sizes[1]), mean))
		var group sync.WaitGroup
		for first := range 4 {
			group.Go(func() {
				got, err := e.Embed(t.Context(), texts[first*233:])
				equal(t, got, want[first*233:], err)
			})
		}
		group.Wait()
	}
}

func TestALongTextIsAnErrorUnlessItIsCut(t *testing.T) {
	for limit, more := range map[float32]fstest.MapFS{
		12: {"tokenizer_config.json": tiny.JSON(tiny.Object{"model_max_length": 1e30})},
		10: {"config.json": tiny.JSON(tiny.Object{"model_type": "roberta", "max_position_embeddings": 12, "pad_token_id": 1})},
		8:  {"tokenizer_config.json": tiny.JSON(tiny.Object{"model_max_length": 8})},
		5:  {"sentence_bert_config.json": tiny.JSON(tiny.Object{"max_seq_length": 5})},
	} {
		e := load(t, text.NewEmbedder, with(pooled(embedder, tiny.Object{"pooling_mode": "lasttoken"}), more))
		texts := []string{strings.Repeat("a ", int(limit)-2), strings.Repeat("a ", int(limit)-1)}
		_, err := e.Embed(t.Context(), texts)
		fails(t, err, "text 2 of 2 is too long")
		if !errors.Is(err, text.ErrTooLong) {
			t.Errorf("%v is not ErrTooLong", err)
		}
		got, err := e.Embed(t.Context(), texts, nil, text.Truncate())
		equal(t, got, [][]float32{{3, 0, limit}, {3, 0, limit}}, err)
	}
}

func TestASpelledSpecialTokenStaysText(t *testing.T) {
	got, err := load(t, text.NewEmbedder, pooled(embedder, mean)).Embed(t.Context(), []string{"[SEP]"})
	equal(t, got, [][]float32{{(2 + 7 + 9 + 8 + 3) / 5.0, 0, 5}}, err)
}

func TestBadCalls(t *testing.T) {
	e := load(t, text.NewEmbedder, embedder)
	got, err := e.Embed(t.Context(), nil)
	equal(t, got, [][]float32{}, err)
	_, err = e.Embed(t.Context(), []string{"a", "caf\xe9"})
	fails(t, err, "text 2 of 2")

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := e.Embed(ended, []string{"a"}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	e.Close()
	if _, err := e.Embed(t.Context(), []string{"a"}); !errors.Is(err, anylane.ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func TestWhichGraph(t *testing.T) {
	graph, broken := embedder["onnx/model.onnx"], &fstest.MapFile{Data: []byte("broken")}
	bare := with(embedder, fstest.MapFS{"onnx/model.onnx": nil})
	several := with(bare, fstest.MapFS{"onnx/a.onnx": broken, "b.onnx": graph})
	for _, files := range []fs.FS{
		with(embedder, fstest.MapFS{"model.onnx": broken, "onnx/model_q4.onnx": broken}),
		with(bare, fstest.MapFS{"model.onnx": graph, "other.onnx": broken}),
		with(bare, fstest.MapFS{"only.onnx": graph, "._only.onnx": broken, "config.json": nil}),
		text.Using(several, "b.onnx"),
	} {
		load(t, text.NewEmbedder, files)
	}

	for want, files := range map[string]fs.FS{
		"optimum-cli export onnx":     bare,
		"has b.onnx, onnx/a.onnx":     several,
		"absent.onnx":                 text.Using(embedder, "absent.onnx"),
		"no path within":              text.Using(embedder, "/model/model.onnx"),
		"no tokenizer.json":           with(embedder, fstest.MapFS{"tokenizer.json": nil}),
		"a model's folder":            fstest.MapFS{},
		"is nil":                      nil,
		"reading config.json":         with(embedder, fstest.MapFS{"config.json": broken}),
		"no model of text":            with(bare, fstest.MapFS{"model.onnx": {Data: tinyonnx.Pair()}}),
		"--task feature-extraction":   tiny.Classifier(),
		"module Dense":                pooled(embedder, mean, "Dense"),
		`unknown pooling mode "most"`: pooled(embedder, tiny.Object{"pooling_mode": "most"}),
		"p/config.json":               with(pooled(embedder, mean), fstest.MapFS{"p/config.json": nil}),
	} {
		_, err := text.NewEmbedder(files)
		fails(t, err, want)
	}
	_, err := text.NewReranker(embedder)
	fails(t, err, "expected logits")
}

func TestRerank(t *testing.T) {
	r := load(t, text.NewReranker, tiny.Classifier())
	got, err := r.Rerank(t.Context(), "b", []string{"a", "c c", "b"})
	equal(t, got, []text.Match{{1, 15 - 6}, {2, 8 - 5}, {0, 7 - 5}}, err)

	long := []string{strings.Repeat("a ", 20)}
	_, err = r.Rerank(t.Context(), "b", long)
	fails(t, err, "24 tokens, and the most is 12")
	got, err = r.Rerank(t.Context(), "b", long, text.Truncate())
	equal(t, got, []text.Match{{0, 8*4 + 3 - 12}}, err)
}

func TestClassify(t *testing.T) {
	sigmoid := float32(1 / (1 + math.Exp(-3)))
	for problem, want := range map[string][]text.Class{
		"":                           {{"short", sigmoid}, {"LABEL_1", 1 - sigmoid}},
		"multi_label_classification": {{"short", sigmoid}, {"LABEL_1", 0.5}},
		"regression":                 {{"short", 3}, {"LABEL_1", 0}},
	} {
		config := tiny.JSON(tiny.Object{"problem_type": problem, "id2label": tiny.Object{"0": "short"}})
		got, err := load(t, text.NewClassifier, with(tiny.Classifier(), fstest.MapFS{"config.json": config})).Classify(t.Context(), []string{"a"})
		equal(t, got, [][]text.Class{want}, err)
	}
}
