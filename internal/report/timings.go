package report

import (
	"strings"
	"time"

	"github.com/kdeploy/kdeploy/internal/result"
)

// timings collects the durations and counts behind the metrics and the verbose output.
type timings struct {
	start, phaseStart time.Time
	phase             result.Phase
	phases            map[result.Phase]time.Duration
	waits             []wait
	predeployed       int // objects written before the last wave
	failedRequests    int
}

// wait is how long one object took to become ready, fail or time out.
type wait struct {
	kind   string
	status result.Status
	took   time.Duration
}

func (t *timings) begin() { t.start = time.Now() }

func (t *timings) total() time.Duration {
	if t.start.IsZero() {
		return 0
	}
	return time.Since(t.start)
}

// enter starts the next phase, and returns the phase that this ends, if any.
func (t *timings) enter(next result.Phase) (ended result.Phase, took time.Duration) {
	if next == t.phase {
		return "", 0
	}
	if t.phases == nil {
		t.phases = map[result.Phase]time.Duration{}
	}
	if ended, took = t.phase, time.Since(t.phaseStart); ended != "" {
		t.phases[ended] += took
	}
	t.phase, t.phaseStart = next, time.Now()
	return ended, took
}

func (t *timings) countWrite() {
	if t.phase == result.Predeploying {
		t.predeployed++
	}
}

func (t *timings) recordWait(object result.Ref, status result.Status, took time.Duration) {
	t.waits = append(t.waits, wait{object.Kind, status, took})
}

// countResponse counts 5xx, 429 and connection errors as failed requests. Other errors, such as 404 and
// 409, are a normal part of a deploy.
func (t *timings) countResponse(response string) {
	if strings.HasPrefix(response, "5") || strings.HasPrefix(response, "429") || response == "" || response[0] < '0' || response[0] > '9' {
		t.failedRequests++
	}
}
