package report

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kdeploy/kdeploy/internal/redact"
	"github.com/kdeploy/kdeploy/internal/result"
)

// Level is how much progress is shown.
type Level int

// The levels.
const (
	ErrorsOnly Level = iota - 2
	WarningsOnly
	Normal
	Verbose
)

// Reporter shows one command's progress on Err and its result on Out.
type Reporter struct {
	Out, Err Stream
	Redactor *redact.Redactor
	Level    Level
	Prefix   string // starts each line of progress

	mutex    sync.Mutex
	warnings []string
	waiting  map[result.Ref]awaited
	lastLine time.Time
	drawn    int // lines of the live view now on the screen
	ticker   *time.Timer
	stopped  bool
	timings  timings
}

type awaited struct {
	since  time.Time
	reason string
}

func (r *Reporter) scrub() scrubber { return scrubber{r.Redactor} }

// say prints a line of progress. The caller holds the mutex.
func (r *Reporter) say(level Level, line string) {
	if level > r.Level {
		return
	}
	r.erase()
	r.Err.print(r.Prefix + line + "\n")
	r.lastLine = time.Now()
}

func (r *Reporter) sayLocked(level Level, line string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.say(level, line)
}

// Begin says what the command is about to work on, and starts its clock.
func (r *Reporter) Begin(headline string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.timings.begin()
	if headline != "" {
		r.say(Normal, r.Err.paint(strong, name(headline)))
	}
}

// Phase implements result.Progress.
func (r *Reporter) Phase(phase result.Phase) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.endPhase(phase)
}

func (r *Reporter) endPhase(next result.Phase) {
	if ended, took := r.timings.enter(next); ended != "" {
		r.say(Verbose, r.Err.paint(faint, fmt.Sprintf("phase %s took %s", ended, took.Round(time.Millisecond))))
	}
}

// Request shows a request to the API server, at the verbose level.
func (r *Reporter) Request(method, url, answer string, took time.Duration) {
	line := ""
	if r.Level >= Verbose {
		line = r.Err.paint(faint, name(fmt.Sprintf("%s %s: %s in %s", method, url, answer, took.Round(100*time.Microsecond))))
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.timings.answered(answer)
	if !r.stopped {
		r.say(Verbose, line)
	}
}

// Note implements result.Progress.
func (r *Reporter) Note(message string) { r.sayLocked(Normal, r.scrub().line(message)) }

// Warn implements result.Progress.
func (r *Reporter) Warn(message string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !slices.Contains(r.warnings, message) {
		r.warnings = append(r.warnings, message)
		r.say(WarningsOnly, r.Err.paint(notable, "warning:")+" "+r.scrub().line(message))
	}
}

// Acted implements result.Progress.
func (r *Reporter) Acted(object result.Ref, action result.Action) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.timings.wrote()
	r.say(Normal, "  "+r.Err.word(string(action))+name(object.String()))
}

// Judged implements result.Progress. A terminal shows the wait in its live view, and only verdicts as lines.
func (r *Reporter) Judged(object result.Ref, health result.Health) {
	reason := r.scrub().line(health.Message)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	earlier, known := r.waiting[object]
	if !known {
		earlier.since = time.Now()
	}
	if health.Status == result.Waiting {
		r.await(object, awaited{earlier.since, reason})
	} else {
		delete(r.waiting, object)
		r.timings.judged(object, health.Status, time.Since(earlier.since))
	}
	if health.Status != result.Waiting || !r.Err.Live {
		r.say(Normal, "  "+r.Err.word(string(health.Status))+withReason(name(object.String()), reason))
	}
}

// Logged implements result.Progress.
func (r *Reporter) Logged(source, line string) {
	r.sayLocked(Normal, "  "+r.Err.paint(faint, name(source)+" |")+" "+r.scrub().line(line))
}

func withReason(subject, reason string) string {
	return strings.TrimSuffix(subject+": "+reason, ": ")
}

// Finish ends the progress, and returns the result with its warnings, fit to be shown.
func (r *Reporter) Finish(res *result.Result) *result.Result {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.endPhase("")
	r.stopped = true
	r.erase()
	res.Warnings = r.warnings
	return r.scrub().result(res)
}
