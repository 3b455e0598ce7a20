package verdict

import (
	"cmp"
	"time"

	"github.com/kdeploy/kdeploy/internal/annotation"
	"github.com/kdeploy/kdeploy/internal/kube"
)

// Limit is how long subject may take. explicit says that its own annotation set it.
func Limit(subject Subject) (limit time.Duration, explicit bool) {
	if limit, err := annotation.ParseTimeout(annotation.TimeoutOverride.Of(subject.Object)); err == nil {
		return limit, true
	}
	if limit, found := annotatedLimit(subject); found {
		return limit, false
	}
	return ruleFor(subject).limit, false
}

// annotatedLimit is the limit that an annotation gives a custom resource. A CRD's own instance-timeout is not for itself.
func annotatedLimit(subject Subject) (limit time.Duration, found bool) {
	text, _ := annotation.InstanceTimeout.For(subject.Object, subject.CRDAnnotations)
	limit, err := annotation.ParseTimeout(cmp.Or(annotation.TimeoutOverride.Of(subject.Object), text))
	return limit, err == nil && kube.IsCustom(kube.KindOf(subject.Object))
}
