package verdict

import (
	"github.com/kdeploy/kdeploy/internal/annotation"
)

func requiredRollout(subject Subject) string { return annotation.RequiredRollout.Of(subject.Object) }

func notRequired() Verdict { return ready("not awaited: required-rollout is none") }
