package hub

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"time"
)

var (
	errBroken  = errors.New("the transfer did not finish")
	errDamaged = errors.New("the file is damaged")
)

// download adds a file to its commit's snapshot. Contents that another commit has too are not fetched again.
func (r *Repository) download(m metadata) error {
	lock, err := r.cache.lock(r.ctx, m.hash, func() { r.notify("waiting for another download of %s", m.name) })
	if err != nil {
		return err
	}
	defer lock.Close()

	if r.cache.has(m.commit, m.name) {
		return nil
	}
	if !isFile(r.cache.blobPath(m.hash)) {
		if err := r.downloadBlob(m); err != nil {
			return err
		}
	}
	return r.cache.link(m.hash, m.commit, m.name)
}

// downloadBlob keeps what it has of a transfer that fails, for a later one to resume. The caller holds the lock.
func (r *Repository) downloadBlob(m metadata) error {
	blob := r.cache.blobPath(m.hash)
	if err := makeParent(blob); err != nil {
		return err
	}
	file, err := os.OpenFile(blob+".incomplete", os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}

	t := &transfer{Repository: r, metadata: m, file: file}
	err = errors.Join(t.run(), file.Close())
	if err == nil {
		return os.Rename(file.Name(), blob)
	}
	if t.offset == 0 || errors.Is(err, errDamaged) {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return err
}

// A transfer fills the incomplete file of a blob.
type transfer struct {
	*Repository
	metadata
	file   *os.File
	offset int64 // the bytes in the file
}

func (t *transfer) run() (err error) {
	t.offset, err = t.file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	inherited := t.offset > 0

	err = t.complete()
	if inherited && errors.Is(err, errDamaged) { // the damage may be in what an earlier process left
		if err := t.restart(); err != nil {
			return err
		}
		err = t.complete()
	}
	if err != nil {
		return err
	}
	return t.file.Sync()
}

func (t *transfer) restart() error {
	t.offset = 0
	_, err := t.file.Seek(0, io.SeekStart)
	return errors.Join(err, t.file.Truncate(0))
}

// complete resumes after each break, until several tries in a row have got no further.
func (t *transfer) complete() error {
	furthest, failures := t.offset, 0
	for t.size < 0 || t.offset < t.size {
		err := t.fetchRest()
		if err == nil {
			break
		}
		if t.offset > furthest {
			furthest, failures = t.offset, 0
		} else {
			failures++
		}
		if !errors.Is(err, errBroken) || failures > maxRetries || t.ctx.Err() != nil {
			return err
		}

		t.notify("%s: %v; resuming", t.metadata.name, err)
		select {
		case <-time.After(time.Duration(failures) * t.backoff):
		case <-t.ctx.Done():
			return t.ctx.Err()
		}
	}
	return t.verify()
}

// fetchRest asks by the commit, and never by a branch, which may have moved meanwhile.
func (t *transfer) fetchRest() error {
	response, err := t.send(request{
		method: http.MethodGet, address: t.address(t.metadata.commit, t.metadata.name), offset: t.offset, retries: maxRetries,
	})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := t.accept(response); err != nil {
		return err
	}

	body := io.Reader(response.Body)
	if t.size >= 0 {
		body = io.LimitReader(body, t.size-t.offset+1) // one more shows that the file is too long
	}

	t.report(t.size)
	_, err = io.Copy(t, body)
	if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Op == "write" {
		return failure
	}
	if err == nil && t.offset < t.size {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errBroken, err)
	}
	if t.size < 0 {
		t.report(t.offset)
	}
	return nil
}

// Write appends to the file.
func (t *transfer) Write(data []byte) (int, error) {
	n, err := t.file.Write(data)
	t.offset += int64(n)
	t.report(t.size)
	return n, err
}

func (t *transfer) report(total int64) {
	if t.progress != nil {
		t.progress(t.metadata.name, t.offset, total)
	}
}

// accept checks that the body of a response continues the file, which it empties if the body is the whole.
func (t *transfer) accept(response *http.Response) error {
	status := response.StatusCode
	continues := strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", t.offset))
	framed := response.ContentLength >= 0 || response.TransferEncoding != nil || response.ProtoMajor > 1
	switch {
	case status == http.StatusRequestedRangeNotSatisfiable, status == http.StatusPartialContent && !continues:
		if err := t.restart(); err != nil {
			return err
		}
		return fmt.Errorf("%w: the server did not send the range that was asked for", errBroken)
	case status != http.StatusOK && status != http.StatusPartialContent:
		return refusal(response)
	case isWebPage(response):
		return errWebPage
	case !framed && t.size < 0 && t.checksum == "":
		return errors.New("the server gives neither a length nor a checksum, so a broken download could not be noticed")
	case status == http.StatusOK:
		return t.restart()
	}
	return nil
}

func (t *transfer) verify() error {
	if t.size >= 0 && t.offset != t.size {
		return fmt.Errorf("%w: it is longer than the %d bytes that the server stated", errDamaged, t.size)
	}
	if t.checksum == "" {
		return nil
	}

	sum := sha256.New()
	if _, err := io.Copy(sum, io.NewSectionReader(t.file, 0, t.offset)); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != t.checksum {
		return fmt.Errorf("%w: the checksum is wrong", errDamaged)
	}
	return nil
}
