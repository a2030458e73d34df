package hub

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

// Commits and hashes become names in the cache, so that a server must not be able to make paths of them.
var (
	commitSyntax = regexp.MustCompile(`^[0-9a-f]{40}$`)
	hashSyntax   = regexp.MustCompile(`^(?:[0-9a-f]{40}|[0-9a-f]{64})$`) // Git's SHA-1, or the SHA-256 of Git LFS
)

var errWebPage = errors.New("the server sent a web page; check HF_ENDPOINT, and whether the network wants you to sign in")

// metadata is what the hub says of a file at one commit.
type metadata struct {
	name, commit string
	hash         string // names the blob
	checksum     string // the SHA-256, or ""
	size         int64  // -1 if unknown
}

// describe asks the server about a file. With a refusal it may still return the commit.
func (r *Repository) describe(revision, name string, retries int) (metadata, error) {
	response, err := r.send(request{method: http.MethodHead, address: r.address(revision, name), retries: retries})
	if err != nil {
		return metadata{}, err
	}
	defer response.Body.Close()

	m := metadata{name: name, commit: response.Header.Get(commitHeader), size: -1}
	switch {
	case response.StatusCode >= http.StatusBadRequest && commitSyntax.MatchString(m.commit):
		return m, refusal(response)
	case response.StatusCode >= http.StatusBadRequest:
		return metadata{}, refusal(response)
	case m.commit == "" && isWebPage(response):
		return metadata{}, errWebPage
	case !commitSyntax.MatchString(m.commit):
		return metadata{}, fmt.Errorf("the server names no commit in %s, so that its files might be of different "+
			"versions; check that HF_ENDPOINT is a mirror of the hub", commitHeader)
	case commitSyntax.MatchString(revision) && m.commit != revision:
		return metadata{}, fmt.Errorf("the server answered for another commit, %s", m.commit)
	}

	// The ordinary headers of a redirect describe the redirect itself.
	if response.StatusCode == http.StatusOK {
		m.hash = entityTag(response.Header.Get("ETag"))
		m.size = response.ContentLength
	}
	if linked := entityTag(response.Header.Get("X-Linked-Etag")); hashSyntax.MatchString(linked) {
		m.hash = linked
		if len(linked) == 2*sha256.Size {
			m.checksum = linked
		}
	}
	if size, err := strconv.ParseUint(response.Header.Get("X-Linked-Size"), 10, 63); err == nil {
		m.size = int64(size)
	}

	// A tag that is no hash, such as a proxy's, may be the same for different files.
	if !hashSyntax.MatchString(m.hash) {
		m.hash = fmt.Sprintf("%x", sha256.Sum256([]byte(m.commit+"/"+name)))
	}
	return m, nil
}

func entityTag(header string) string {
	return strings.ToLower(strings.Trim(strings.TrimPrefix(header, "W/"), `"`))
}

func isWebPage(response *http.Response) bool {
	return strings.HasPrefix(response.Header.Get("Content-Type"), "text/html")
}
