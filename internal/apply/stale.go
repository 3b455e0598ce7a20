package apply

import (
	"path"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/kube/managed"
)

// markStaleDefaults is for an object whose earlier template is known only from managedFields. Those lose a field that a person
// changes, and keep no trace of one that a person removes, so no dry run can show that a default came from it. What is left to
// go by is a list of the defaults that the server derives from a field which can be edited.
func (m *merge) markStaleDefaults(template map[string]any) {
	target := m.merged
	if reverted := m.reverted(); len(reverted) > 0 {
		target = withoutServerFields(target).DeepCopy()
		remove(reverted, target)
	}
	for i, e := range m.extras {
		if e.author > byEarlierApply {
			continue
		}
		parent := e.path[:len(e.path)-1]
		beside, _ := parent.In(target.Object).(map[string]any)
		source, fitting := derivedDefault(e, beside)
		sourcePath := parent.With(managed.Field(source))
		sourceWasEdited := e.besideEdit && m.plain.Body != nil && sourcePath.In(m.original) == nil && sourcePath.In(template) != nil
		m.extras[i].stale = fitting != nil && !kube.Equal(fitting, e.value) && (m.revertEdits || sourceWasEdited) ||
			m.revertEdits && lacksRollingUpdate(e, target.Object)
	}
}

// derivedDefault is what the server gives a field, and the field beside it that decides that. For most fields it is nil.
func derivedDefault(e extra, beside map[string]any) (source string, value any) {
	path := e.path.String()
	switch isPolicyTypes, isPullPolicy := path == "spec.policyTypes", strings.HasSuffix(path, "].imagePullPolicy"); {
	case isPolicyTypes && len(kube.ItemsAt(beside, "egress")) > 0:
		return "egress", []any{string(networkingv1.PolicyTypeIngress), string(networkingv1.PolicyTypeEgress)}
	case isPolicyTypes:
		return "egress", []any{string(networkingv1.PolicyTypeIngress)}
	case isPullPolicy && isLatest(kube.StringAt(beside, "image")):
		return "image", string(corev1.PullAlways)
	case isPullPolicy:
		return "image", string(corev1.PullIfNotPresent)
	}
	return "", nil
}

// lacksRollingUpdate picks a StatefulSet's default strategy that has lost its settings. The server fills those in only along with it.
func lacksRollingUpdate(e extra, object map[string]any) bool {
	path := e.path.String()
	return (path == "spec.updateStrategy" || path == "spec.updateStrategy.type") &&
		kube.Equal(kube.MapAt(object, "spec", "updateStrategy"), map[string]any{"type": string(appsv1.RollingUpdateStatefulSetStrategyType)})
}

func isLatest(image string) bool {
	name, _, pinned := strings.Cut(image, "@")
	_, tag, tagged := strings.Cut(path.Base(name), ":")
	return tag == "latest" || !tagged && !pinned
}

func isStaleDefault(e extra) bool { return e.stale }
