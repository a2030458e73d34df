package hub

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/natefinch/atomic"
)

const mostRedirects = 10 // as in net/http

var remedies = map[int]string{
	http.StatusUnauthorized: "check the name, and set HF_TOKEN if the repository is private or gated",
	http.StatusForbidden:    "check the name, and that HF_TOKEN's account has been given access",
	http.StatusNotFound:     "check the owner, the repository and the path",
}

// download leaves either the whole file or none.
func (r *Repository) download(address *url.URL, name, file string) error {
	response, checksum, err := r.get(address)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	framed := response.ContentLength >= 0 || response.TransferEncoding != nil || response.ProtoMajor > 1
	switch {
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("the server answered %q; %s", response.Status,
			cmp.Or(remedies[response.StatusCode], "try again later"))
	case strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"):
		return errors.New("the server sent a web page; check HF_ENDPOINT, and whether the network wants you to sign in")
	case !framed && checksum == "":
		return errors.New("the server gives neither a length nor a checksum, so a broken download could not be noticed")
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return fmt.Errorf("%w; set ANYLANE_CACHE to a folder that can be written", err)
	}
	body := io.Reader(response.Body)
	if checksum != "" {
		body = &checkedReader{body, sha256.New(), checksum}
	}
	if r.Watch != nil {
		watcher := r.Watch(name, response.ContentLength)
		defer watcher.Close()
		body = io.TeeReader(body, watcher)
	}
	if err := atomic.WriteFile(file, body); err != nil {
		return fmt.Errorf("it did not finish, and nothing was kept: %w", err)
	}
	return nil
}

// get also returns the file's SHA-256, where the hub gives it: for a large file, in the redirect to its store.
func (r *Repository) get(address *url.URL) (response *http.Response, checksum string, err error) {
	request, err := http.NewRequestWithContext(r.ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, "", err
	}
	request.Header.Set("User-Agent", "anylane")
	request.Header.Set("Accept-Encoding", "identity") // so that the length is the file's
	if r.Token != "" {
		request.Header.Set("Authorization", "Bearer "+r.Token)
	}
	client := http.Client{CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		// The standard client would still send the token to a subdomain, to another port, and without TLS.
		if next.URL.Scheme != address.Scheme || next.URL.Host != address.Host {
			next.Header.Del("Authorization")
		}
		if tag := strings.Trim(next.Response.Header.Get("X-Linked-Etag"), `"`); len(tag) == 2*sha256.Size {
			checksum = tag
		}
		if len(earlier) >= mostRedirects {
			return errors.New("too many redirects")
		}
		return nil
	}}
	response, err = client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // the caller names the address, and that of a redirect may hold a signature
	}
	return response, checksum, err
}

// A checkedReader fails at its end unless what it read has the right sum.
type checkedReader struct {
	source io.Reader
	sum    hash.Hash
	want   string
}

func (c *checkedReader) Read(p []byte) (int, error) {
	n, err := c.source.Read(p)
	c.sum.Write(p[:n])
	if errors.Is(err, io.EOF) && !strings.EqualFold(hex.EncodeToString(c.sum.Sum(nil)), c.want) {
		err = errors.New("the checksum is wrong")
	}
	return n, err
}
