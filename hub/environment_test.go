package hub

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// emptyEnvironment returns a new home folder.
func emptyEnvironment(t *testing.T) string {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		for _, prefix := range []string{"HF_", "HUGGING", "ANYLANE_CACHE", "TRANSFORMERS_", "XDG_"} {
			if strings.HasPrefix(name, prefix) {
				t.Setenv(name, "")
			}
		}
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	return home
}

func TestEachSourceOfATokenOverridesTheLast(t *testing.T) {
	home := emptyEnvironment(t)
	for _, c := range []struct{ variable, value, file, want string }{
		{"HF_TOKEN", " ", "", ""},
		{"HF_TOKEN", "", ".cache/huggingface/token", "default"},
		{"XDG_CACHE_HOME", filepath.Join(home, "xdg"), "xdg/huggingface/token", "xdg"},
		{"HF_HOME", "~/hf", "hf/token", "home"},
		{"HF_TOKEN_PATH", "$HOME/secret", "secret", "path"},
		{"HUGGING_FACE_HUB_TOKEN", "legacy", "", "legacy"},
		{"HF_TOKEN", " variable\r\n", "", "variable"},
		{"HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", "", ""},
	} {
		t.Setenv(c.variable, c.value)
		if c.file != "" {
			file := filepath.Join(home, c.file)
			if makeParent(file) != nil || os.WriteFile(file, []byte(c.want+"\n"), 0o600) != nil {
				t.Fatal("cannot write", file)
			}
		}
		var s settings
		if err := s.readEnvironment(); err != nil || s.token != c.want {
			t.Errorf("with %s: got %q, %v; want %q", c.variable, s.token, err, c.want)
		}
	}
}

func TestEachPlaceForTheCacheOverridesTheLast(t *testing.T) {
	home := emptyEnvironment(t)
	for _, c := range []struct{ variable, value, want string }{
		{"HF_HOME", "", ".cache/huggingface/hub"},
		{"XDG_CACHE_HOME", "~/xdg", "xdg/huggingface/hub"},
		{"ANYLANE_CACHE", filepath.Join(home, "own"), "own/hub/huggingface.co"},
		{"HF_HOME", "~/hf", "hf/hub"},
		{"HUGGINGFACE_HUB_CACHE", "~/legacy", "legacy"},
		{"HF_HUB_CACHE", "~/named", "named"},
	} {
		t.Setenv(c.variable, c.value)
		if s, err := newSettings(nil); err != nil || s.cacheFolder != filepath.Join(home, c.want) {
			t.Errorf("with %s: got %q, %v; want %q", c.variable, s.cacheFolder, err, c.want)
		}
	}
	if s, err := newSettings([]Option{Cache("here"), Token("mine")}); err != nil || s.cacheFolder != "here" || s.token != "mine" {
		t.Errorf("the options give %+v, %v", s, err)
	}
}

func TestAnUnreadableTokenIsReported(t *testing.T) {
	t.Setenv("HF_TOKEN_PATH", emptyEnvironment(t))
	var note string
	s := settings{notes: func(message string) { note = message }}
	if err := s.readEnvironment(); err != nil || !strings.Contains(note, "without a token") {
		t.Errorf("got %v, and the note %q", err, note)
	}
}

func TestOfflineModeAndTimeouts(t *testing.T) {
	emptyEnvironment(t)
	var s settings
	for value, want := range map[string]bool{"1": true, "on": true, "Yes": true, "TRUE": true, "0": false, "no": false, "": false} {
		t.Setenv("HF_HUB_OFFLINE", value)
		if err := s.readEnvironment(); err != nil || s.offline != want {
			t.Errorf("%q: got %v, %v", value, s.offline, err)
		}
	}

	t.Setenv("HF_HUB_ETAG_TIMEOUT", "3")
	t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "60")
	if err := s.readEnvironment(); err != nil || s.metadataTimeout != 3*time.Second || s.downloadTimeout != time.Minute {
		t.Errorf("got %v and %v, %v", s.metadataTimeout, s.downloadTimeout, err)
	}
	t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "long")
	if err := s.readEnvironment(); err == nil || !strings.Contains(err.Error(), "HF_HUB_DOWNLOAD_TIMEOUT") {
		t.Errorf("got %v", err)
	}
}
