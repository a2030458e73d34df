package main

import (
	"errors"
	"io/fs"
	"net/url"
	"regexp"

	"github.com/anylane/anylane/hub"
	"github.com/spf13/cobra"
)

// hubPrefix starts a reference to a Hugging Face repository, or to a path in one.
const hubPrefix = "hf:"

// The hub's own refs are the only revisions whose slashes need not be escaped, as in huggingface_hub's hf:// URIs.
var referenceSyntax = regexp.MustCompile(`^hf:([^/@]+/[^/@]+(?:@(?:refs/pr/\d+|refs/convert/[\w.-]+|[^/]+))?)(?:/(.*))?$`)

// openReference takes "hf:OWNER/REPO[@REVISION][/PATH]". It returns the repository, and the path or "".
func openReference(cmd *cobra.Command, reference string) (*hub.Repository, string, error) {
	malformed := usageErrorf("%q is not of the form hf:OWNER/REPO[@REVISION][/PATH]", reference)
	parts := referenceSyntax.FindStringSubmatch(reference)
	if parts == nil {
		return nil, "", malformed
	}
	name, err := url.PathUnescape(parts[1])
	if path := parts[2]; err != nil || path == "." || path != "" && !fs.ValidPath(path) {
		return nil, "", malformed
	}

	notes := hub.Notify(func(message string) { note(cmd, "%s", message) })
	repository, err := hub.Open(cmd.Context(), name, hub.Progress(showDownloads(cmd)), notes)
	if errors.Is(err, fs.ErrInvalid) {
		return nil, "", malformed
	}
	return repository, parts[2], err
}

// showDownloads gives each file a progress bar.
func showDownloads(cmd *cobra.Command) func(file string, done, total int64) {
	var bar progress
	current := ""
	return func(file string, done, total int64) {
		if file != current {
			bar, current = newProgress(cmd, "downloading "+file, total, true), file
		}
		bar.set(done)
		if done == total {
			bar.finish()
		}
	}
}
