package stack

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kdeploy/kdeploy/internal/annotation"
	"github.com/kdeploy/kdeploy/internal/kube/managed"
)

// Owns reports whether the stack may write to a live object: it has this stack's mark, or has none and matches.
// Deleting takes more than that; see Membership.
func (s Selector) Owns(live metav1.Object) bool {
	if mark, marked := MarkOf(live); marked {
		return mark == s.String()
	}
	return s.Matches(live.GetLabels())
}

// Membership says whether a live object was deployed as part of a stack, or else why it does not count.
type Membership int

// The memberships. An object has the first that fits it.
const (
	NotSelected      Membership = iota // its labels do not match the selector
	NotApplied                         // neither kdeploy nor kubectl apply applied it
	OtherStack                         // it has another stack's mark
	LabelsNotApplied                   // it got the selector's labels in some other way, such as kubectl label
	Controlled                         // it has a controller
	Member
)

// Evidence is what counts besides the object itself.
type Evidence struct {
	AdoptAll bool // another stack's mark does not count against it
	// Recorded says that the stack's last deploy applied an object of this kind and name. With the stack's mark,
	// that is proof enough: an object that was restored from a backup has lost its managedFields.
	Recorded bool
}

// MembershipOf classifies a live object.
func (s Selector) MembershipOf(live metav1.Object, kind string, evidence Evidence) Membership {
	if !s.Matches(live.GetLabels()) {
		return NotSelected
	}
	labels, applied := appliedLabels(live, kind)
	if !applied && evidence.Recorded && s.Marked(live) {
		labels, applied = s, true
	}
	switch {
	case !applied:
		return NotApplied
	case !s.Owns(live) && !evidence.AdoptAll:
		return OtherStack
	case !s.Matches(labels):
		return LabelsNotApplied
	case metav1.GetControllerOf(live) != nil:
		return Controlled
	}
	return Member
}

// Marked reports whether a live object has this stack's mark.
func (s Selector) Marked(live metav1.Object) bool {
	mark, marked := MarkOf(live)
	return marked && mark == s.String()
}

// MustOutlive reports whether a live object must survive whatever this stack deletes, because it was
// applied as a shared object, or for another stack, be that with kdeploy or with kubectl.
func (s Selector) MustOutlive(live metav1.Object, kind string, adoptAll bool) bool {
	others := !s.Owns(live) && (!adoptAll || !s.Matches(live.GetLabels()))
	return (others || annotation.IsShared(live)) && WasApplied(live, kind)
}

// WasApplied reports whether kdeploy or kubectl apply applied this very object.
func WasApplied(live metav1.Object, kind string) bool {
	_, applied := appliedLabels(live, kind)
	return applied
}

// IsRunPod reports whether `kdeploy run` made the object.
func IsRunPod(live metav1.Object) bool {
	_, found := live.GetAnnotations()[RunKey]
	return found
}

// RunPodTemplate names the PodTemplate from which `kdeploy run` made this very Pod, or is "".
func RunPodTemplate(pod metav1.Object) string {
	if !IsRunPod(pod) || managed.ByManager(pod.GetManagedFields(), FieldManager).At("metadata", "annotations", RunKey) == nil {
		return ""
	}
	return pod.GetAnnotations()[RunKey]
}
