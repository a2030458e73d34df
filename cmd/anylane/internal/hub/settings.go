package hub

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Settings say where files come from and where they are kept.
type Settings struct {
	Endpoint string // "" for huggingface.co
	Token    string // only ever sent to the endpoint itself
	Cache    string
	Offline  bool // use only the cache
	// A request fails once the server has been silent for this long. Zero means 10 s.
	MetadataTimeout, DownloadTimeout time.Duration

	// Watch, which may be nil, is called as a transfer starts, with the bytes that remain or -1 if that is unknown. What
	// it returns is given the bytes as they come, and then closed.
	Watch func(name string, size int64) io.WriteCloser
	// Notify, which may be nil, is told of each wait, and of a cached commit that stands in for the latest.
	Notify func(message string)
}

func (s *Settings) notify(format string, values ...any) {
	if s.Notify != nil {
		s.Notify(fmt.Sprintf(format, values...))
	}
}

// ReadEnvironment takes the endpoint, the token, the offline mode and the time-outs from the variables that
// huggingface_hub reads.
func (s *Settings) ReadEnvironment() (err error) {
	s.Endpoint = os.Getenv("HF_ENDPOINT")
	s.Offline = isTrue(cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE")))

	s.Token, err = findToken()
	if err != nil {
		s.notify("going on without a token: %v", err) // a public repository needs none
	}

	s.MetadataTimeout, err = seconds("HF_HUB_ETAG_TIMEOUT")
	if err != nil {
		return err
	}
	s.DownloadTimeout, err = seconds("HF_HUB_DOWNLOAD_TIMEOUT")
	return err
}

func isTrue(value string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(value))
}

func seconds(variable string) (time.Duration, error) {
	value := cmp.Or(strings.TrimSpace(os.Getenv(variable)), "0")
	n, err := strconv.ParseUint(value, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%s is %q, expected a whole number of seconds", variable, value)
	}
	return time.Duration(n) * time.Second, nil
}

// findToken returns the token in the environment, or else the one that "hf auth login" stored, or else "".
func findToken() (string, error) {
	if isTrue(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
		return "", nil
	}
	if token := strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN"))); token != "" {
		return token, nil
	}

	stored, err := os.ReadFile(tokenFile())
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(stored)), err
}

// tokenFile does not use os.UserCacheDir, because huggingface_hub keeps to ~/.cache on macOS and Windows too.
func tokenFile() string {
	caches := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join("~", ".cache"))
	home := cmp.Or(os.Getenv("HF_HOME"), filepath.Join(caches, "huggingface"))
	file := cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(home, "token"))

	if rest, ok := strings.CutPrefix(filepath.ToSlash(file), "~/"); ok {
		user, err := os.UserHomeDir()
		if err != nil {
			return ""
		}
		file = filepath.Join(user, rest)
	}
	return os.ExpandEnv(file)
}
