package hub

import (
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
)

// Prefix starts a reference to a file in a repository.
const Prefix = "hf:"

// A Reference names a file in a repository.
type Reference struct {
	Repository string // OWNER/REPO
	Revision   string // a branch, a tag or a commit
	File       string
}

// The hub's own refs are the only revisions whose slashes need not be escaped, as in huggingface_hub's hf:// URIs.
var referenceSyntax = regexp.MustCompile(`^([\w.-]+/[\w.-]+)(?:@(refs/pr/\d+|refs/convert/[\w.-]+|[^/]+))?/(.+)$`)

// Parse takes apart "hf:OWNER/REPO/PATH" or "hf:OWNER/REPO@REVISION/PATH".
func Parse(text string) (Reference, error) {
	malformed := fmt.Errorf("%q is not of the form %sOWNER/REPO/PATH or %[2]sOWNER/REPO@REVISION/PATH", text, Prefix)
	parts := referenceSyntax.FindStringSubmatch(strings.TrimPrefix(text, Prefix))
	if parts == nil {
		return Reference{}, malformed
	}

	revision, err := url.PathUnescape(parts[2])
	if err != nil {
		return Reference{}, malformed
	}
	if revision == "" {
		revision = "main"
	}

	// The cache joins the owner and the name with "--", which the hub therefore allows in neither.
	r := Reference{Repository: parts[1], Revision: revision, File: parts[3]}
	if !isLocal(r.Repository) || !isLocal(r.Revision) || !isLocal(r.File) || strings.Contains(r.Repository, "--") {
		return Reference{}, malformed
	}
	return r, nil
}

// isLocal reports whether a slash-separated name stays below the folder that it is joined to.
func isLocal(name string) bool {
	_, err := filepath.Localize(name)
	return err == nil && name != "."
}
