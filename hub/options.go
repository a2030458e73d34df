package hub

import (
	"fmt"
	"time"
)

// An Option changes how a repository is downloaded. It overrides the environment. A nil Option changes nothing.
type Option func(*settings)

type settings struct {
	endpoint    string // "" for huggingface.co
	token       string // only ever sent to the endpoint itself
	cacheFolder string
	offline     bool // use only the cache
	// A request fails once the server has been silent for this long. Zero means 10 s.
	metadataTimeout, downloadTimeout time.Duration

	progress func(file string, done, total int64)
	notes    func(message string)
}

// Cache keeps downloads in a folder, as HF_HUB_CACHE does. An app that has no home folder needs it.
func Cache(folder string) Option { return func(s *settings) { s.cacheFolder = folder } }

// Token gives access to a private or gated repository, as HF_TOKEN does.
func Token(token string) Option { return func(s *settings) { s.token = token } }

// Progress calls report as the transfer of a file starts, and as its bytes arrive. The total is -1 while it is unknown, and
// equals done in the last call of a transfer that succeeds. The function must not use the repository.
func Progress(report func(file string, done, total int64)) Option {
	return func(s *settings) { s.progress = report }
}

// Notify calls tell with a sentence for the user about each wait and retry, and about a cached commit that stands in for the
// latest. The function must not use the repository.
func Notify(tell func(message string)) Option { return func(s *settings) { s.notes = tell } }

func newSettings(options []Option) (settings, error) {
	var s settings
	for _, option := range options {
		if option != nil {
			option(&s)
		}
	}
	err := s.readEnvironment()
	return s, err
}

func (s *settings) notify(format string, values ...any) {
	if s.notes != nil {
		s.notes(fmt.Sprintf(format, values...))
	}
}
