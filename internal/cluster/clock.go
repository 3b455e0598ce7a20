package cluster

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"
)

// shortestPause is less than any run of a plugin, and more than handing out cached credentials usually takes.
const shortestPause = 10 * time.Millisecond

// requestClock measures time limits. It stands still while a credential plugin runs, since
// no request can be sent then, and a login in a browser takes as long as its user does.
type requestClock struct {
	mutex   sync.Mutex
	running int // how many requests are waiting for the plugin
	stopped time.Time
	pauses  []struct{ from, to time.Time }
}

// pause stops the clock until resume is first called.
func (c *requestClock) pause() (resume func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.running++; c.running == 1 {
		c.stopped = time.Now()
	}
	return sync.OnceFunc(func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if c.running--; c.running == 0 && time.Since(c.stopped) >= shortestPause {
			c.pauses = append(c.pauses, struct{ from, to time.Time }{c.stopped, time.Now()})
		}
	})
}

func (c *requestClock) since(start time.Time) time.Duration {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	end := time.Now()
	if c.running > 0 {
		end = c.stopped
	}
	passed := end.Sub(start)
	for _, pause := range c.pauses {
		passed -= max(min(pause.to.Sub(pause.from), pause.to.Sub(start)), 0)
	}
	return max(passed, 0)
}

// timer is a time.AfterFunc that goes by a requestClock.
type timer struct {
	mutex sync.Mutex
	start time.Time
	wall  *time.Timer // nil once stopped
}

func (c *requestClock) afterFunc(limit time.Duration, expire func()) *timer {
	t := &timer{start: time.Now()}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.wall = time.AfterFunc(limit, func() {
		t.mutex.Lock()
		defer t.mutex.Unlock()
		switch left := limit - c.since(t.start); {
		case t.wall == nil:
		case left > 0:
			t.wall.Reset(max(left, shortestPause))
		default:
			expire()
		}
	})
	return t
}

func (t *timer) restart() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.start = time.Now()
}

func (t *timer) stop() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.wall != nil {
		t.wall.Stop()
		t.wall = nil
	}
}

// Since is time.Since, less the time that a credential plugin has taken.
func (c *Client) Since(start time.Time) time.Duration { return c.transport.clock.since(start) }

// WithTimeout is context.WithTimeout, except that a credential plugin's time does not count.
func (c *Client) WithTimeout(parent context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	t := c.transport.clock.afterFunc(limit, func() { cancel(context.DeadlineExceeded) })
	return timedContext{ctx}, func() {
		t.stop()
		cancel(nil)
	}
}

// timedContext reports its timer's expiry as a deadline, not as a cancellation.
type timedContext struct{ context.Context }

func (t timedContext) Err() error {
	if errors.Is(context.Cause(t.Context), context.DeadlineExceeded) {
		return context.DeadlineExceeded
	}
	return t.Context.Err()
}

// ServerTime converts a time of this machine to the server's clock, as its last answer showed that.
// It may be a second early.
func (c *Client) ServerTime(local time.Time) time.Time {
	return local.Add(time.Duration(c.transport.serverAhead.Load()))
}

// serverAhead compares the clocks. An answer's date is in whole seconds, so they are taken to agree if they may.
func serverAhead(resp *http.Response, sent, received time.Time) time.Duration {
	date, err := http.ParseTime(resp.Header.Get("Date"))
	if err != nil || !date.After(received) && date.Add(time.Second).After(sent) {
		return 0
	}
	return date.Sub(received)
}
