// Taskdriver keeps a model of package text loaded for bench/tasks.py, so that loading is no part of a time.
//
//	taskdriver embed|classify FOLDER THREADS
//
// It reads arrays of texts as JSON, and answers each with the result and the seconds that it took.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/text"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: taskdriver embed|classify FOLDER THREADS")
	}
	threads, err := strconv.Atoi(os.Args[3])
	check(err)

	files := os.DirFS(os.Args[2])
	if os.Args[1] == "classify" {
		classifier, err := text.NewClassifier(files, anylane.Threads(threads))
		check(err)
		serve(classifier.Classify)
		return
	}
	embedder, err := text.NewEmbedder(files, anylane.Threads(threads))
	check(err)
	serve(embedder.Embed)
}

func serve[Result any](task func(context.Context, []string, ...text.Option) (Result, error)) {
	requests, answers := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var texts []string
		err := requests.Decode(&texts)
		if errors.Is(err, io.EOF) {
			return
		}
		check(err)

		start := time.Now()
		result, err := task(context.Background(), texts, text.Truncate())
		check(err)
		check(answers.Encode(map[string]any{"result": result, "seconds": time.Since(start).Seconds()}))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
