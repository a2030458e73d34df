package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/anylane/anylane/speech"
)

// transcriptFormats has a writer for each extension.
var transcriptFormats = map[string]func(io.Writer, []speech.Segment) error{
	".txt": cues("", func(_ int, s speech.Segment) string { return oneLine(s.Text) + "\n" }),
	".srt": cues("", func(i int, s speech.Segment) string {
		return fmt.Sprintf("%d\n%s --> %s\n%s\n\n", i+1, timestamp(s.Start, ","), timestamp(s.End, ","), oneLine(s.Text))
	}),
	".vtt": cues("WEBVTT\n\n", func(_ int, s speech.Segment) string {
		escaped := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(oneLine(s.Text))
		return fmt.Sprintf("%s --> %s\n%s\n\n", timestamp(s.Start, "."), timestamp(s.End, "."), escaped)
	}),
}

func cues(header string, cue func(index int, s speech.Segment) string) func(io.Writer, []speech.Segment) error {
	return func(w io.Writer, segments []speech.Segment) error {
		_, err := io.WriteString(w, header)
		for i := 0; i < len(segments) && err == nil; i++ {
			_, err = io.WriteString(w, cue(i, segments[i]))
		}
		return err
	}
}

// oneLine is needed because an empty line ends a cue.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func timestamp(t time.Duration, decimalMark string) string {
	ms := t.Milliseconds()
	return fmt.Sprintf("%02d:%02d:%02d%s%03d", ms/3_600_000, ms/60_000%60, ms/1000%60, decimalMark, ms%1000)
}

// A transcript is what transcribe prints as JSON.
type transcript struct {
	Language string         `json:"language"`
	Text     string         `json:"text"`
	Segments []timedSegment `json:"segments"`
}

type timedSegment struct {
	Start float64 `json:"start"` // seconds
	End   float64 `json:"end"`
	Text  string  `json:"text"`
}

func newTranscript(segments []speech.Segment) transcript {
	t := transcript{Segments: []timedSegment{}}
	seconds := func(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }
	var whole strings.Builder
	for _, s := range segments {
		whole.WriteString(s.Text)
		t.Language = s.Language
		t.Segments = append(t.Segments, timedSegment{seconds(s.Start), seconds(s.End), strings.TrimSpace(s.Text)})
	}
	t.Text = strings.TrimSpace(whole.String())
	return t
}
