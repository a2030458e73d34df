package hub

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anylane/anylane/internal/testing/hubtest"
)

func offsetOf(r *http.Request) int {
	offset, _ := strconv.Atoi(strings.Trim(r.Header.Get("Range"), "bytes=-"))
	return offset
}

// sendPart promises the weights from an offset on, and sends at most so many bytes of them.
func sendPart(w http.ResponseWriter, offset, count int) {
	w.Header().Set("Content-Length", strconv.Itoa(len(weights)-offset))
	if offset > 0 {
		w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", offset, len(weights)-1, len(weights)))
		w.WriteHeader(http.StatusPartialContent)
	}
	fmt.Fprint(w, weights[offset:min(offset+count, len(weights))])
	w.(http.Flusher).Flush()
}

func onlyAtStore(handler http.HandlerFunc) hubtest.Fault {
	return func(w http.ResponseWriter, r *http.Request) bool {
		if atStore(r) {
			handler(w, r)
		}
		return atStore(r)
	}
}

// watch calls a function with the size of each piece that arrives.
func (u *user) watch(arrived func(bytes int)) {
	var last int64
	u.progress = func(_ string, done, _ int64) {
		if done > last {
			arrived(int(done - last))
		}
		last = done
	}
}

func TestBusyServersAreAskedAgain(t *testing.T) {
	for _, status := range []int{408, 429, 500, 502, 503, 504} {
		u := newUser(t)
		var requests atomic.Int32
		u.Inject(func(w http.ResponseWriter, r *http.Request) bool {
			// The first two are for the metadata, then one is at the endpoint and one at the store.
			return slices.Contains([]int32{1, 2, 4, 6}, requests.Add(1)) && answer(status)(w, r)
		})
		u.reads(u.open("main"), "model.onnx", weights)
	}

	for status, want := range map[int]int{503: 1 + maxRetries, 401: 1, 404: 1} {
		u := newUser(t)
		u.Inject(answer(status))
		_ = u.fails(u.open("main"), "model.onnx", strconv.Itoa(status))
		if got := len(u.Requests()); got != want {
			t.Errorf("status %d was asked for %d times, want %d", status, got, want)
		}
	}
}

func TestTheServerSaysHowLongToWait(t *testing.T) {
	for header, value := range map[string]string{"Retry-After": "3600", "RateLimit": `"resolvers";r=0;t=3599`} {
		u := newUser(t)
		ctx, cancel := context.WithCancel(t.Context())
		u.ctx = ctx
		var note string
		u.notes = func(message string) {
			note = message
			cancel()
		}
		u.Inject(func(w http.ResponseWriter, r *http.Request) bool {
			w.Header().Set(header, value)
			return answer(http.StatusTooManyRequests)(w, r)
		})

		_ = u.fails(u.open("main"), "model.onnx", context.Canceled.Error())
		if !strings.HasSuffix(note, "trying again in 1h0m0s") {
			t.Errorf("%s: the note is %q", header, note)
		}
	}
}

func TestABrokenTransferResumes(t *testing.T) {
	u := newUser(t)
	received := 0
	u.watch(func(bytes int) { received += bytes })
	// It breaks more often than a request is retried.
	u.Inject(onlyAtStore(func(w http.ResponseWriter, r *http.Request) { sendPart(w, offsetOf(r), 2) }))

	u.reads(u.open("main"), "model.onnx", weights)
	if received != len(weights) {
		t.Errorf("%d bytes came, for a file of %d", received, len(weights))
	}
}

func TestAnInterruptedTransferResumesLater(t *testing.T) {
	u := newUser(t)
	ctx, cancel := context.WithCancel(t.Context())
	u.ctx = ctx
	received := 0
	u.watch(func(bytes int) {
		received += bytes
		cancel()
	})
	u.Inject(onlyAtStore(func(w http.ResponseWriter, r *http.Request) {
		sendPart(w, 0, 5)
		<-r.Context().Done()
	}))
	_ = u.fails(u.open("main"), "model.onnx", context.Canceled.Error())
	if got := u.stored(); !slices.Equal(got, []string{"blobs/" + hubtest.Hash(weights) + ".incomplete"}) {
		t.Errorf("the cache has %q", got)
	}

	u.ctx = t.Context()
	u.Inject(nil)
	u.reads(u.open("main"), "model.onnx", weights)
	if received != len(weights) {
		t.Errorf("%d bytes came, for a file of %d", received, len(weights))
	}
}

func TestWhatCannotBeResumedStartsAgain(t *testing.T) {
	ifResumed := func(fault hubtest.Fault) hubtest.Fault {
		return func(w http.ResponseWriter, r *http.Request) bool { return offsetOf(r) > 0 && fault(w, r) }
	}
	sendFrom := func(offset int) hubtest.Fault {
		return ifResumed(onlyAtStore(func(w http.ResponseWriter, _ *http.Request) { sendPart(w, offset, len(weights)) }))
	}
	for name, c := range map[string]struct {
		left  string
		fault hubtest.Fault
	}{
		"the part is damaged":  {"wrong", nil},
		"the part is too long": {weights + "more", nil},
		"the part is whole":    {weights, nil},
		"the range is ignored": {weights[:5], sendFrom(0)},
		"another range comes":  {weights[:5], sendFrom(3)},
		"the range is refused": {weights[:5], ifResumed(answer(http.StatusRequestedRangeNotSatisfiable))},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			r := u.open("main")
			part := r.cache.blobPath(hubtest.Hash(weights)) + ".incomplete"
			u.check(makeParent(part))
			u.check(os.WriteFile(part, []byte(c.left), 0o666))
			u.Inject(c.fault)
			u.reads(r, "model.onnx", weights)
		})
	}
}

func TestAStallEndsARequest(t *testing.T) {
	silence := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

	u := newUser(t)
	u.metadataTimeout = time.Millisecond
	u.Inject(func(w http.ResponseWriter, r *http.Request) bool {
		silence(w, r)
		return true
	})
	_ = u.fails(u.open("main"), "model.onnx", "sent nothing for 1ms")

	u = newUser(t)
	u.downloadTimeout = 200 * time.Millisecond
	u.Inject(onlyAtStore(func(w http.ResponseWriter, r *http.Request) {
		sendPart(w, offsetOf(r), len(weights)-1)
		silence(w, r)
	}))
	u.reads(u.open("main"), "model.onnx", weights)
}

func TestAFailedDownloadIsNeverUsed(t *testing.T) {
	always := func(handler http.HandlerFunc) hubtest.Fault {
		return func(w http.ResponseWriter, r *http.Request) bool {
			handler(w, r)
			return true
		}
	}
	text := func(body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }
	}
	atCommit := func(commit string, handler http.HandlerFunc) hubtest.Fault {
		return always(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Repo-Commit", commit)
			handler(w, r)
		})
	}
	commit := newUser(t).commit
	for want, fault := range map[string]hubtest.Fault{
		"unexpected EOF": onlyAtStore(func(w http.ResponseWriter, _ *http.Request) { sendPart(w, 0, 5) }),
		"did not finish": atCommit(commit, func(w http.ResponseWriter, r *http.Request) { // in chunks
			if r.Method == http.MethodGet {
				fmt.Fprint(w, weights)
				w.(http.Flusher).Flush()
				panic(http.ErrAbortHandler)
			}
		}),
		"neither a length": atCommit(commit, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Transfer-Encoding", "identity")
			fmt.Fprint(w, weights)
		}),
		": EOF":              onlyAtStore(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }),
		"checksum is wrong":  onlyAtStore(text(strings.ToUpper(weights))),
		"is longer than":     onlyAtStore(text(weights + weights)),
		"sent a web page":    onlyAtStore(text("<html>Sign in</html>")),
		"you to sign in":     always(text("<html>Sign in</html>")),
		"after 10 redirects": always(func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/", http.StatusFound) }),
		"names no commit":    always(text(weights)),
		"a mirror":           atCommit("../..", text(weights)),
		"another commit":     atCommit(strings.Repeat("f", 40), text(weights)),
		"set HF_TOKEN":       answer(http.StatusUnauthorized),
		"404":                answer(http.StatusNotFound),
	} {
		u := newUser(t)
		u.Inject(fault)
		_ = u.fails(u.open(commit), "model.onnx", want)
		for _, name := range u.stored() {
			if !strings.HasSuffix(name, ".incomplete") {
				t.Errorf("%s: left %s", want, name)
			}
		}

		u.Inject(nil)
		u.reads(u.open(commit), "model.onnx", weights)
	}
}

// Each repository opens the lock's file for itself, so that the system keeps them apart as it does processes.
func TestSimultaneousDownloadsShareOneTransfer(t *testing.T) {
	const users = 4
	u := newUser(t)
	waiting := make(chan string, 100)
	u.notes = func(message string) { waiting <- message }
	var transfers atomic.Int32
	u.Inject(onlyAtStore(func(w http.ResponseWriter, r *http.Request) {
		if transfers.Add(1) > 1 {
			t.Error("the file is transferred twice")
			waiting <- ""
			return
		}
		sendPart(w, 0, 5)
		for range users - 1 {
			<-waiting
		}
		fmt.Fprint(w, weights[5:])
	}))

	var all sync.WaitGroup
	for range users {
		r := u.open("main")
		all.Go(func() { u.reads(r, "model.onnx", weights) })
	}
	all.Wait()
}
