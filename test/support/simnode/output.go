package simnode

import (
	"strings"
	"sync"
	"time"
)

type line struct {
	at   time.Time
	text string // with its line break
}

// output is what one run of a container has printed.
type output struct {
	mu    sync.Mutex
	lines []line
	grown chan struct{} // closed by the next line or by the run's end; nil after that end
}

func newOutput() *output { return &output{grown: make(chan struct{})} }

func (o *output) print(text string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for each := range strings.Lines(text + "\n") {
		o.lines = append(o.lines, line{at: time.Now().UTC(), text: each})
	}
	close(o.grown)
	o.grown = make(chan struct{})
}

func (o *output) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	close(o.grown)
	o.grown = nil
}

// read returns every line so far and, unless the run has ended, a channel that announces more.
func (o *output) read() ([]line, <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.lines, o.grown
}
