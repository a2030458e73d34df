package hub

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// A stallGuard is a transport that gives up once the server has been silent for so long, before its answer or within
// it. The time-out of an http.Client would bound the whole transfer, which may rightly take hours.
type stallGuard time.Duration

func (g stallGuard) RoundTrip(request *http.Request) (*http.Response, error) {
	timeout := time.Duration(g)
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(timeout, func() { cancel(fmt.Errorf("timed out: the server sent nothing for %v", timeout)) })
	defer timer.Stop()

	response, err := http.DefaultTransport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		cancel(err)
		return nil, context.Cause(ctx)
	}
	response.Body = &guardedBody{body: response.Body, ctx: ctx, cancel: cancel, timer: timer, timeout: timeout}
	return response, nil
}

// A guardedBody runs the timer only within Read, so that a slow disk is not taken for a slow server.
type guardedBody struct {
	body    io.ReadCloser
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	timeout time.Duration
}

func (b *guardedBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.timeout)
	defer b.timer.Stop()

	n, err := b.body.Read(p)
	if err != nil && b.ctx.Err() != nil {
		err = context.Cause(b.ctx)
	}
	return n, err
}

func (b *guardedBody) Close() error {
	defer b.cancel(nil)
	return b.body.Close()
}
