package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/kdeploy/kdeploy/internal/duration"
	"github.com/kdeploy/kdeploy/internal/result"
)

const (
	tickEvery   = 100 * time.Millisecond
	remindEvery = 30 * time.Second
	mostAwaited = 10
)

// await notes that an object is awaited. The caller holds the mutex.
func (r *Reporter) await(object result.Ref, state awaited) {
	if r.waiting == nil {
		r.waiting = map[result.Ref]awaited{}
		r.ticker = time.AfterFunc(tickEvery, r.tick)
	}
	r.waiting[object] = state
}

func (r *Reporter) tick() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !r.stopped && r.Level >= Normal {
		r.showWaiting(time.Now())
		r.ticker.Reset(tickEvery)
	}
}

// showWaiting draws the live view again, or elsewhere breaks a long silence with a reminder.
func (r *Reporter) showWaiting(now time.Time) {
	if !r.Err.Live {
		if len(r.waiting) > 0 && now.Sub(r.lastLine) >= remindEvery {
			for _, line := range r.waitingLines(now, "still waiting for ", mostAwaited) {
				r.say(Normal, line)
			}
		}
		return
	}
	width, height := r.Err.size()
	lines := r.waitingLines(now, r.Err.word(string(result.Waiting)), max(min(mostAwaited, height-3), 1))
	var view strings.Builder
	view.WriteString(r.eraser())
	for _, line := range lines {
		// A line that wrapped would throw the count of lines to erase.
		view.WriteString(ansi.Truncate(strings.ReplaceAll(line, "\t", " "), width-1, "…") + "\n")
	}
	r.Err.print(view.String())
	r.drawn = len(lines)
}

func (r *Reporter) waitingLines(now time.Time, lead string, most int) []string {
	objects := slices.SortedFunc(maps.Keys(r.waiting), func(a, b result.Ref) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	var lines []string
	for _, object := range objects[:min(len(objects), most)] {
		state := r.waiting[object]
		subject := fmt.Sprintf("%s (%s)", name(object.String()), duration.Format(now.Sub(state.since).Truncate(time.Second)))
		lines = append(lines, "  "+lead+withReason(subject, state.reason))
	}
	if len(objects) > most {
		lines = append(lines, fmt.Sprintf("  and %d more", len(objects)-most))
	}
	return lines
}

func (r *Reporter) eraser() string {
	if r.drawn == 0 {
		return ""
	}
	return ansi.CursorUp(r.drawn) + "\r" + ansi.EraseScreenBelow
}

func (r *Reporter) erase() {
	if r.drawn > 0 {
		r.Err.printRaw(r.eraser())
		r.drawn = 0
	}
}
