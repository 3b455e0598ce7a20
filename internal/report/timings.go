package report

import (
	"strings"
	"time"

	"github.com/kdeploy/kdeploy/internal/result"
)

// timings are what a command's progress says about its speed.
type timings struct {
	start, phaseStart time.Time
	phase             result.Phase
	phases            map[result.Phase]time.Duration
	waits             []wait
	predeployed       int // objects written before the last wave
	failedRequests    int
}

// wait is how long one object took to reach its verdict.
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

// enter moves to the next phase, and says which one that ends, if any.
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

func (t *timings) wrote() {
	if t.phase == result.Predeploying {
		t.predeployed++
	}
}

func (t *timings) judged(object result.Ref, status result.Status, took time.Duration) {
	t.waits = append(t.waits, wait{object.Kind, status, took})
}

// answered counts the requests that the server failed. Other refusals are ordinary answers.
func (t *timings) answered(answer string) {
	if strings.HasPrefix(answer, "5") || strings.HasPrefix(answer, "429") || answer == "" || answer[0] < '0' || answer[0] > '9' {
		t.failedRequests++
	}
}
