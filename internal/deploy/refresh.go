package deploy

import (
	"slices"
	"time"

	"github.com/kdeploy/kdeploy/internal/plan"
	"github.com/kdeploy/kdeploy/internal/result"
)

// slowWrites is how long the writes may take before what was read earlier counts as out of date.
const slowWrites = 3 * time.Second

// outdated picks the steps that were last read too long ago to be judged by that. A custom resource that an
// earlier wave wrote always is, since its controller has had time to answer.
func (e *execution) outdated(steps []*Outcome) map[*Outcome]bool {
	delayed := e.waited || slices.ContainsFunc(e.outcomes.Steps, func(s *Outcome) bool {
		return s.applied && (s.IsPodOrJob() && s.Action == result.Replaced || time.Since(s.submitted) > slowWrites)
	})
	outdated := map[*Outcome]bool{}
	for _, s := range steps {
		justWritten := s.AwaitedIn >= plan.Main && s.applied && time.Since(s.submitted) <= slowWrites
		outdated[s] = !justWritten && (delayed || s.applied && s.Kind.Custom())
	}
	return outdated
}
