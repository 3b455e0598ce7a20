package proxy

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing/iotest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Action is what the proxy does with one request.
type Action func(*exchange)

// Pass forwards the request untouched.
func Pass() Action { return func(x *exchange) { x.forward(nil) } }

// Delay forwards the request after a while.
func Delay(duration time.Duration) Action {
	return func(x *exchange) { forwardOn(x, time.After(duration)) }
}

// Block forwards the request once release is closed.
func Block(release <-chan struct{}) Action { return func(x *exchange) { forwardOn(x, release) } }

// Hang accepts the request and never answers.
func Hang() Action { return Block(nil) }

func forwardOn[T any](x *exchange, signal <-chan T) {
	select {
	case <-signal:
		x.forward(nil)
	case <-x.r.Context().Done():
		panic(http.ErrAbortHandler)
	}
}

// Respond answers with a JSON body, in the server's place.
func Respond(code int, body string) Action {
	return func(x *exchange) {
		x.recordStatus(code)
		x.w.Header().Set("Content-Type", "application/json")
		x.w.WriteHeader(code)
		_, _ = io.WriteString(x.w, body)
	}
}

// Fail answers with an API error, such as apierrors.NewResourceExpired gives.
func Fail(failure *apierrors.StatusError) Action {
	return func(x *exchange) {
		status := failure.Status()
		status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
		if status.Details != nil && status.Details.RetryAfterSeconds > 0 {
			x.w.Header().Set("Retry-After", strconv.Itoa(int(status.Details.RetryAfterSeconds)))
		}
		body, _ := json.Marshal(status) // a Status holds nothing that can fail to encode
		Respond(int(status.Code), string(body))(x)
	}
}

// Status answers with the API error that goes with an HTTP status code.
func Status(code int) Action { return RetryAfter(code, 0) }

// RetryAfter is Status with a Retry-After header.
func RetryAfter(code, seconds int) Action {
	return Fail(apierrors.NewGenericServerResponse(code, "", schema.GroupResource{}, "", "injected by the test proxy", seconds, false))
}

// Reset resets the TCP connection before the server sees the request. As on a real network,
// the other requests on that connection go with it.
func Reset() Action { return (*exchange).reset }

// ResetAfter resets the connection once the server has acted, so the client never learns that it did.
func ResetAfter() Action {
	return func(x *exchange) {
		x.forward(func(response *http.Response) error {
			_ = response.Body.Close()
			x.reset()
			return nil
		})
	}
}

// Header forwards the request with one of its headers replaced.
func Header(name, value string) Action {
	return func(x *exchange) {
		x.r.Header.Set(name, value)
		x.forward(nil)
	}
}

// Param forwards the request with one of its query's parameters replaced, such as a list's limit.
func Param(name, value string) Action {
	return func(x *exchange) {
		address, query := *x.r.URL, x.r.URL.Query()
		query.Set(name, value)
		address.RawQuery = query.Encode()
		x.r.URL = &address
		x.forward(nil)
	}
}

// Truncate breaks the answer off halfway through its body. It is not for streams.
func Truncate() Action {
	return func(x *exchange) {
		x.forward(func(response *http.Response) error {
			body, err := io.ReadAll(response.Body)
			_ = response.Body.Close()
			response.ContentLength = -1 // so that the first half is flushed
			response.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body[:len(body)/2]), iotest.ErrReader(io.ErrUnexpectedEOF)))
			return err
		})
	}
}

// Rewrite passes the answer's body, as JSON, through edit; for a stream, each event or line.
func Rewrite(edit func(body []byte) []byte) Action {
	return func(x *exchange) {
		accepted := slices.DeleteFunc(strings.Split(x.r.Header.Get("Accept"), ","), func(format string) bool {
			return strings.Contains(format, "vnd.kubernetes.protobuf") || strings.Contains(format, "cbor")
		})
		x.r.Header.Set("Accept", strings.Join(append(accepted, "application/json"), ","))
		x.r.Header.Del("Accept-Encoding")
		x.forward(func(response *http.Response) error {
			response.Header.Del("Content-Length")
			if x.record.IsStream() {
				response.Body = &editedLines{Closer: response.Body, source: bufio.NewReader(response.Body), edit: edit}
				return nil
			}
			body, err := io.ReadAll(response.Body)
			_ = response.Body.Close()
			response.Body = io.NopCloser(bytes.NewReader(edit(body)))
			return err
		})
	}
}

type editedLines struct {
	io.Closer
	source  *bufio.Reader
	edit    func([]byte) []byte
	pending bytes.Buffer
}

func (e *editedLines) Read(into []byte) (int, error) {
	for e.pending.Len() == 0 {
		line, err := e.source.ReadBytes('\n')
		if len(line) == 0 {
			return 0, err
		}
		e.pending.Write(e.edit(line))
	}
	return e.pending.Read(into)
}
