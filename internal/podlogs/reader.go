// Package podlogs reads and follows container logs. A container can print its Secrets, so those are
// read, and thereby masked, before its output is shown. If they cannot be read, it is not shown.
package podlogs

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kdeploy/kdeploy/internal/cluster"
)

// Reader reads the logs of pods in one cluster. It is safe for concurrent use.
type Reader struct {
	// ForEachPod has each replica's Secrets read anew, for a caller that runs long enough to see them change.
	ForEachPod bool
	// MaskedOldValues, if set, reports whether the caller has masked all that a manager has replaced in a Secret since a time.
	MaskedOldValues func(secret metav1.Object, manager string, since time.Time) bool

	client *cluster.Client

	mutex       sync.Mutex
	secretReads map[secretRead]func() error
}

// NewReader returns a Reader that makes its requests through client.
func NewReader(client *cluster.Client) *Reader {
	return &Reader{client: client, secretReads: map[secretRead]func() error{}}
}

const (
	// maxLineBytes bounds memory. A longer line is dropped, not truncated: truncating could leave half of a
	// secret, which masking would not recognise.
	maxLineBytes = 1 << 20
	omittedLine  = "(a line of more than 1 MiB is left out)"
	// removedLogPrefix starts the body that a kubelet sends, with status 200, for a removed container.
	removedLogPrefix = "unable to retrieve container logs for "
)

var errLogRemoved = errors.New("the node has already removed the output of one run")

func (r *Reader) readLog(ctx context.Context, pod *corev1.Pod, options *corev1.PodLogOptions, emit func(line string)) error {
	body, err := r.client.Core.Pods(pod.Namespace).GetLogs(pod.Name, options).Stream(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	return readLines(body, emit)
}

// readLines emits whole lines only. A line that a broken connection cut short is dropped.
func readLines(body io.Reader, emit func(line string)) error {
	reader := bufio.NewReader(body)
	var line []byte
	for {
		part, err := reader.ReadSlice('\n')
		if len(line) <= maxLineBytes {
			line = append(line, part...)
		}
		ended := errors.Is(err, io.EOF)
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case err != nil && !ended:
			return err
		case len(line) > maxLineBytes:
			emit(omittedLine)
		case ended && strings.HasPrefix(string(line), removedLogPrefix):
			return errLogRemoved
		case !ended || len(line) > 0:
			emit(strings.TrimRight(string(line), "\r\n"))
		}
		if ended {
			return nil
		}
		line = line[:0]
	}
}
