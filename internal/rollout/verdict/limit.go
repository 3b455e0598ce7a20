package verdict

import (
	"time"

	"github.com/kdeploy/kdeploy/internal/annotation"
)

// Limit is how long subject may take. explicit says that its own annotation set it.
func Limit(subject Subject) (limit time.Duration, explicit bool) {
	if limit, err := annotation.ParseTimeout(annotation.TimeoutOverride.Of(subject.Object)); err == nil {
		return limit, true
	}
	text, _ := annotation.InstanceTimeout.In(subject.CRDAnnotations)
	if limit, err := annotation.ParseTimeout(text); err == nil {
		return limit, false
	}
	return ruleFor(subject).limit, false
}
