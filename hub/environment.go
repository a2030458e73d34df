package hub

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// readEnvironment fills what the options have left open, from the variables that huggingface_hub reads.
func (s *settings) readEnvironment() (err error) {
	s.endpoint = os.Getenv("HF_ENDPOINT")
	s.offline = isTrue(cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE")))

	if s.token == "" {
		s.token, err = findToken()
		if err != nil {
			s.notify("going on without a token: %v", err) // a public repository needs none
		}
	}
	if s.cacheFolder == "" {
		s.cacheFolder, err = findCache(s.endpoint)
		if err != nil {
			return err
		}
	}

	s.metadataTimeout, err = seconds("HF_HUB_ETAG_TIMEOUT")
	if err != nil {
		return err
	}
	s.downloadTimeout, err = seconds("HF_HUB_DOWNLOAD_TIMEOUT")
	return err
}

func parseEndpoint(endpoint string) (*url.URL, error) {
	server, err := url.Parse(cmp.Or(endpoint, "https://huggingface.co"))
	if err != nil || server.Host == "" || server.Scheme != "https" && server.Scheme != "http" {
		return nil, errors.New("HF_ENDPOINT is not a URL such as https://huggingface.co")
	}
	return server, nil
}

// serverName can be part of a file's name.
func serverName(server *url.URL) string {
	return url.QueryEscape(server.Host + strings.TrimRight(server.Path, "/"))
}

// findCache returns Python's cache, unless the user has placed anylane's files and not Python's.
func findCache(endpoint string) (string, error) {
	named := cmp.Or(os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE"))
	if own := os.Getenv("ANYLANE_CACHE"); own != "" && named == "" && os.Getenv("HF_HOME") == "" {
		server, err := parseEndpoint(endpoint)
		if err != nil {
			return "", err
		}
		return filepath.Join(own, "hub", serverName(server)), nil
	}

	folder, err := expand(cmp.Or(named, filepath.Join(home(), "hub")))
	if err != nil {
		return "", fmt.Errorf("%w; set HF_HUB_CACHE or ANYLANE_CACHE to a folder for downloads", err)
	}
	return folder, nil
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

	file, err := expand(cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(home(), "token")))
	if err != nil {
		return "", nil //nolint:nilerr // with no home folder, nothing is stored
	}
	stored, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(stored)), err
}

// home does not use os.UserCacheDir, because huggingface_hub keeps to ~/.cache on macOS and Windows too.
func home() string {
	caches := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join("~", ".cache"))
	return cmp.Or(os.Getenv("HF_HOME"), filepath.Join(caches, "huggingface"))
}

// expand replaces "~" and variables in a path, as huggingface_hub does.
func expand(path string) (string, error) {
	if rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~/"); ok {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		path = filepath.Join(user, rest)
	}
	return os.ExpandEnv(path), nil
}
