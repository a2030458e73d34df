package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

// These are huggingface_hub's values.
const (
	maxRetries     = 5
	firstBackoff   = time.Second
	backoffFactor  = 8 // the longest wait, over the first
	defaultTimeout = 10 * time.Second
)

const maxRedirects = 10 // as in net/http

const commitHeader = "X-Repo-Commit"

type request struct {
	method  string
	address *url.URL
	offset  int64 // of the first byte that is wanted
	retries int
}

func (r *Repository) address(revision, name string) *url.URL {
	file := (&url.URL{Path: name}).EscapedPath()
	return r.server.JoinPath(r.name, "resolve", url.PathEscape(revision), file)
}

// send returns the last response, whatever its status.
func (r *Repository) send(q request) (*http.Response, error) {
	outgoing, err := retryablehttp.NewRequestWithContext(r.ctx, q.method, q.address.String(), nil)
	if err != nil {
		return nil, err
	}
	outgoing.Header.Set("User-Agent", "anylane")
	outgoing.Header.Set("Accept-Encoding", "identity") // so that lengths and offsets are the file's
	if r.token != "" {
		outgoing.Header.Set("Authorization", "Bearer "+r.token)
	}
	if q.offset > 0 {
		outgoing.Header.Set("Range", fmt.Sprintf("bytes=%d-", q.offset))
	}

	timeout := r.downloadTimeout
	if q.method == http.MethodHead {
		timeout = r.metadataTimeout
	}
	client := retryablehttp.Client{
		HTTPClient:   &http.Client{Transport: stallGuard(cmp.Or(timeout, defaultTimeout)), CheckRedirect: checkRedirect},
		RetryMax:     q.retries,
		RetryWaitMin: r.backoff,
		RetryWaitMax: backoffFactor * r.backoff,
		CheckRetry:   shouldRetry,
		Backoff:      r.announceBackoff,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}

	response, err := client.Do(outgoing)
	if err == nil {
		return response, nil
	}
	if response != nil {
		response.Body.Close()
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // the caller names the address, and that of a redirect may hold a signature
	}
	return nil, err
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	// The hub describes a large file in its redirect to the store, which knows nothing of commits.
	if next.Method == http.MethodHead && next.Response.Header.Get(commitHeader) != "" {
		return http.ErrUseLastResponse
	}
	if len(earlier) >= maxRedirects {
		return fmt.Errorf("stopped after %d redirects", maxRedirects) // retryablehttp knows these words as final
	}

	// The standard client would still send the token to a subdomain, to another port, and without TLS.
	endpoint := earlier[0].URL
	if next.URL.Scheme != endpoint.Scheme || next.URL.Host != endpoint.Host {
		next.Header.Del("Authorization")
	}
	return nil
}

func shouldRetry(ctx context.Context, response *http.Response, err error) (bool, error) {
	if err == nil && response.StatusCode == http.StatusRequestTimeout {
		return true, nil
	}
	return retryablehttp.DefaultRetryPolicy(ctx, response, err)
}

// spentQuota matches the hub's RateLimit header when no request remains, and captures the seconds until some do.
var spentQuota = regexp.MustCompile(`;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d{1,6})`)

// announceBackoff is a retryablehttp.Backoff, whose default honours Retry-After.
func (r *Repository) announceBackoff(first, longest time.Duration, attempt int, response *http.Response) time.Duration {
	wait := retryablehttp.DefaultBackoff(first, longest, attempt, response)
	if response == nil {
		r.notify("the server did not answer; trying again in %v", wait)
		return wait
	}

	quota := spentQuota.FindStringSubmatch(response.Header.Get("RateLimit"))
	if quota != nil && response.StatusCode == http.StatusTooManyRequests {
		reset, _ := strconv.Atoi(quota[1])
		wait = time.Duration(reset+1) * time.Second // the header rounds down
	}
	r.notify("the server answered %q; trying again in %v", response.Status, wait.Round(time.Millisecond))
	return wait
}

// A statusError is a server's refusal.
type statusError struct {
	code   int
	status string
	cause  string // the hub's X-Error-Code
}

const revisionNotFound = "RevisionNotFound"

// errAbsent repeats an answer that the cache has kept.
var errAbsent = &statusError{code: http.StatusNotFound, status: "404 Not Found"}

func refusal(response *http.Response) *statusError {
	return &statusError{response.StatusCode, response.Status, response.Header.Get("X-Error-Code")}
}

var remedies = map[int]string{
	http.StatusUnauthorized: `check the name, and set HF_TOKEN or run "hf auth login" if the repository is private or gated`,
	http.StatusForbidden:    "check the name, and that the token's account has been given access",
	http.StatusNotFound:     "check the names of the repository and the file",
}

func (e *statusError) Error() string {
	remedy := cmp.Or(remedies[e.code], "try again later")
	if e.cause == revisionNotFound {
		remedy = "the repository has no such branch, tag or commit"
	}
	return fmt.Sprintf("the server answered %q; %s", e.status, remedy)
}

// Is makes it fs.ErrNotExist when the server has looked into the repository, and not merely refused to. Mirrors name no cause.
func (e *statusError) Is(target error) bool {
	return target == fs.ErrNotExist && e.code == http.StatusNotFound && e.cause != "RepoNotFound"
}
