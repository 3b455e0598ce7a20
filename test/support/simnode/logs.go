package simnode

import (
	"fmt"
	"io"
	"log"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const timestampLayout = "2006-01-02T15:04:05.000000000Z07:00"

// startLogServer serves the one part of the kubelet's API that the API server needs for logs.
func (n *Node) startLogServer() *httptest.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", n.serveLog)
	server := httptest.NewUnstartedServer(mux)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	return server
}

func (n *Node) serveLog(w http.ResponseWriter, r *http.Request) {
	p := n.pod(types.NamespacedName{Namespace: r.PathValue("namespace"), Name: r.PathValue("pod")})
	if p == nil {
		http.Error(w, fmt.Sprintf("pod %q does not exist", r.PathValue("pod")), http.StatusNotFound)
		return
	}
	options := parseLogOptions(r.URL.Query())
	for _, c := range slices.Concat(p.inits, p.containers) {
		if c.Name != r.PathValue("container") {
			continue
		}
		output, err := c.selectOutput(options.previous)
		if err != nil {
			w.WriteHeader(http.StatusBadRequest)
			_, _ = io.WriteString(w, err.Error())
			return
		}
		stream(w, r, output, options)
		return
	}
	http.NotFound(w, r)
}

func (c *container) selectOutput(previous bool) (*output, error) {
	c.pod.mu.Lock()
	defer c.pod.mu.Unlock()
	state, last := c.status.State, c.status.LastTerminationState.Terminated
	switch {
	case previous && last == nil:
		return nil, fmt.Errorf("previous terminated container %q in pod %q not found", c.Name, c.pod.Name)
	case previous && state.Terminated != nil:
		// A kubelet keeps one dead container, and answers for an older one with 200 and this text.
		return &output{lines: []line{{text: "unable to retrieve container logs for " + last.ContainerID}}}, nil
	case previous && state.Running != nil:
		return c.previous, nil
	case c.output != nil:
		return c.output, nil
	}
	reason := state.Waiting.Reason
	switch reason {
	case "ErrImagePull":
		reason = "image can't be pulled"
	case "ImagePullBackOff":
		reason = "trying and failing to pull image"
	}
	return nil, fmt.Errorf("container %q in pod %q is waiting to start: %s", c.Name, c.pod.Name, reason)
}

type logOptions struct {
	follow, previous, timestamps bool
	tailLines, limitBytes        int
	since                        time.Time
}

// parseLogOptions trusts the API server to have validated the query.
func parseLogOptions(query url.Values) logOptions {
	number := func(name string) int {
		if n, err := strconv.Atoi(query.Get(name)); err == nil {
			return n
		}
		return math.MaxInt32
	}
	since, err := time.Parse(time.RFC3339, query.Get("sinceTime"))
	if err != nil {
		since = time.Now().Add(-time.Duration(number("sinceSeconds")) * time.Second)
	}
	return logOptions{
		follow: query.Get("follow") == "true", previous: query.Get("previous") == "true", timestamps: query.Get("timestamps") == "true",
		tailLines: number("tailLines"), limitBytes: number("limitBytes"), since: since,
	}
}

// render is the line as the options want it. The kubelet's own remarks have no time, and always show.
func (o logOptions) render(l line) string {
	switch {
	case l.at.IsZero():
		return l.text
	case l.at.Before(o.since):
		return ""
	case o.timestamps:
		return l.at.Format(timestampLayout) + " " + l.text
	}
	return l.text
}

func stream(w http.ResponseWriter, r *http.Request, output *output, options logOptions) {
	lines, grown := output.read()
	next, budget := max(0, len(lines)-options.tailLines), options.limitBytes
	for {
		for ; next < len(lines); next++ {
			text := options.render(lines[next])
			written, err := io.WriteString(w, text[:min(len(text), budget)])
			if budget -= written; err != nil || budget == 0 {
				return
			}
		}
		if !options.follow || grown == nil || http.NewResponseController(w).Flush() != nil {
			return
		}
		select {
		case <-grown:
			lines, grown = output.read()
		case <-r.Context().Done():
			return
		}
	}
}
