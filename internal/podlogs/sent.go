package podlogs

import (
	"strings"
	"time"
)

// sentLines remembers which of one container's lines have been reported. Every request returns a log from the start
// of its current file, and does not say of which run: the container may have restarted since its status was written.
type sentLines struct {
	pod     string
	from    time.Time // earlier lines are not wanted
	logs    []*sentLog
	runs    int  // how many runs the container's status has shown
	rotated bool // a request began in the middle of a log
}

// sentLog is the part of one log that has been reported.
type sentLog struct {
	firstLine   string // with its timestamp
	lines       int
	first, last time.Time
	linesAtLast int // some runtimes give many lines one timestamp
}

// cursor is one request's place in a log.
type cursor struct {
	log  *sentLog
	read int
	// seeking says that the request began in the middle of the log, and has not yet reached the new lines.
	seeking    bool
	readAtLast int
}

// isNew takes a request's next line, and reports whether it has yet to be shown.
func (s *sentLines) isNew(c *cursor, line string, at time.Time) bool {
	if c.log == nil {
		s.locate(c, line, at)
	}
	log := c.log
	if c.seeking {
		if at.Equal(log.last) {
			c.readAtLast++
		}
		if !at.After(log.last) && c.readAtLast <= log.linesAtLast {
			return false
		}
		c.seeking, c.read = false, log.lines
	}
	if c.read++; c.read <= log.lines {
		return false
	}
	log.lines = c.read
	if at.After(log.last) {
		log.last, log.linesAtLast = at, 0
	}
	if at.Equal(log.last) {
		log.linesAtLast++
	}
	return true
}

// locate places a request by its first line. A line from within a known log means that the kubelet has rotated that log's file.
func (s *sentLines) locate(c *cursor, line string, at time.Time) {
	switch c.log = s.find(line, at); {
	case c.log == nil:
		c.log = &sentLog{firstLine: line, first: at}
		s.logs = append(s.logs, c.log)
	case c.log.firstLine != line:
		c.seeking, s.rotated = true, true
	}
}

// find returns the known log to which a line belongs, or nil. A container's runs do not overlap in time.
func (s *sentLines) find(line string, at time.Time) *sentLog {
	for _, log := range s.logs {
		if log.firstLine == line || !log.first.IsZero() && !at.Before(log.first) && !at.After(log.last) {
			return log
		}
	}
	return nil
}

// wasRotated also counts the logs: one that begins after all known lines is a new file, unless it is a new run.
func (s *sentLines) wasRotated() bool {
	logs := 0
	for _, log := range s.logs {
		if !log.first.IsZero() {
			logs++
		}
	}
	return s.rotated || logs > s.runs
}

// splitTimestamp returns the zero time for a line that has none, such as the kubelet's own remarks.
func splitTimestamp(line string) (at time.Time, text string) {
	stamp, text, _ := strings.Cut(line, " ")
	at, err := time.Parse(time.RFC3339Nano, stamp)
	if err != nil {
		return time.Time{}, line
	}
	return at, text
}
