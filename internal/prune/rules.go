package prune

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kdeploy/kdeploy/internal/annotation"
	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// A rule says why an object of the stack must stay, or returns "". It makes no request, and
// it has only the object's metadata unless rulesReadSpec names the kind.
type rule func(*Scope, cluster.Object) string

// A guard is a rule that reads the cluster. Guards also hold for an object that is deleted to be created again.
type guard struct {
	check func(*Pruner, context.Context, cluster.Object) (string, error)
	data  bool // what it keeps holds data, so the stack stays listed for it
}

// The first reason counts. All are applied when a deletion is planned, and again just before it is made.
var (
	rules  = []rule{(*Scope).keepIfProtected, (*Scope).keepIfReferenced, (*Scope).keepIfRunning}
	guards = []guard{{check: (*Pruner).keepIfOwner}, {check: (*Pruner).keepIfHoldsData, data: true}}
)

const deleteDataHint = " (--delete-data deletes it)"

// decide says whether the object is the stack's to delete, and then applies the rules.
func (s *Scope) decide(object cluster.Object) Decision {
	d := Decision{Object: object}
	kind, controller := object.Kind.GroupKind(), metav1.GetControllerOf(object)
	mark, marked := stack.MarkOf(object)
	switch membership := s.Selector.MembershipOf(object, kind.Kind, s.AdoptAll); {
	case s.Deployed.Has(object.GetUID()):
		d.Keep = "it is part of this deploy"
	case (s.pvcs.Has(object.GetUID()) || s.runPods.Has(object.GetUID())) && !marked && !stack.WasApplied(object, kind.Kind):
		d.Ours = true
	case membership == stack.NotSelected:
		d.Keep = "its labels no longer match the selector"
	case membership == stack.NotApplied:
		d.Keep = "neither kdeploy nor kubectl apply applied it"
		d.ignored = controller != nil || len(s.Selector) == 0 || kind == kube.Endpoints || kind == kube.PVC && !s.Destroy
	case membership == stack.OtherStack:
		d.Keep = "it belongs to " + stack.Name(mark)
	case membership == stack.LabelsNotApplied:
		d.Keep = "the selector's labels were not applied to it, but added some other way"
	case membership == stack.Controlled:
		d.Keep = fmt.Sprintf("%s/%s controls it", controller.Kind, controller.Name)
	default:
		d.Ours, d.ignored = true, object.GetDeletionTimestamp() != nil && !s.Destroy
	}
	for i := 0; i < len(rules) && d.Goes(); i++ {
		d.Keep = rules[i](s, object)
	}
	if object.Whole() != nil {
		d.Finished, _ = kube.Finished(object.Whole())
	}
	return d
}

// rulesReadSpec reports whether a rule or guard needs more of a kind's objects than their metadata.
func rulesReadSpec(kind schema.GroupKind) bool {
	return kube.IsPodOrJob(kind) || kind == kube.StatefulSet
}

func (*Scope) keepIfProtected(object cluster.Object) string {
	switch kind := object.Kind.GroupKind(); {
	case annotation.IsShared(object):
		return "it is shared"
	case kind == kube.Secret && object.GetName() == stack.KeySecret:
		return "it holds the ejson keys"
	case kind.Group == "" && (kind.Kind == "Namespace" || kind.Kind == "Node"):
		return kind.Kind + "s are never deleted"
	}
	return ""
}

func (s *Scope) keepIfReferenced(object cluster.Object) string {
	if referrer, needed := s.needed[object.ID()]; needed {
		return referrer.String() + " needs it"
	}
	return ""
}

func (s *Scope) keepIfRunning(object cluster.Object) string {
	live := object.Whole()
	if s.Destroy || live == nil || !kube.IsPodOrJob(object.Kind.GroupKind()) {
		return ""
	}
	if finished, _ := kube.Finished(live); finished || !mustFinish(live) {
		return ""
	}
	return "it is still running"
}

// mustFinish reports whether an unfinished Pod or Job must be left to finish. One from `run`, or with a generated
// name, was not removed from the templates by anyone. A task that has started may have a new name in every deploy.
func mustFinish(live *unstructured.Unstructured) bool {
	if stack.IsRunPod(live) || live.GetGenerateName() != "" {
		return true
	}
	if kube.KindOf(live) == kube.Job {
		active, _, _ := unstructured.NestedInt64(live.Object, "status", "active")
		return active > 0 && annotation.Predeployed.Of(live) == "true"
	}
	return kube.StringAt(live.Object, "spec", "restartPolicy") != "Always" && kube.StringAt(live.Object, "status", "phase") == "Running"
}

// keepIfOwner lists the whole namespace only for a destroy, or for a custom resource: it is
// operators that make other people's objects their dependants.
func (p *Pruner) keepIfOwner(ctx context.Context, object cluster.Object) (string, error) {
	dependant, owns := p.protected[object.GetUID()]
	if !owns && (p.Destroy || object.Kind.Custom()) {
		all, err := p.listNamespace(ctx)
		if err != nil {
			return "its dependants could not be read", err
		}
		dependant, owns = all.protected[object.GetUID()]
	}
	if !owns {
		return "", nil
	}
	return fmt.Sprintf("it owns %s, which must stay", dependant), nil
}

func (p *Pruner) keepIfHoldsData(ctx context.Context, object cluster.Object) (string, error) {
	kind := object.Kind.GroupKind()
	if !p.DeleteData && (kind == kube.PVC || kind == kube.CRD || kind == kube.PV) {
		return "it holds data" + deleteDataHint, nil
	}
	owners, err := p.readPVCOwners(ctx)
	pvc, owned := owners.pvcs[object.GetUID()]
	switch {
	case err != nil:
		return "its PVCs could not be read", fmt.Errorf("cannot tell whether deletions would take PVCs with them: %w", p.client.Explain(err))
	case owned && annotation.IsShared(pvc):
		return fmt.Sprintf("deleting it would delete the shared PVC %s", pvc.GetName()), nil
	case p.DeleteData:
		return "", nil
	case owned:
		return fmt.Sprintf("deleting it would delete the PVC %s%s", pvc.GetName(), deleteDataHint), nil
	case kind == kube.StatefulSet && deletesItsPVCs(object.Whole()):
		return "deleting it would delete its PVCs" + deleteDataHint, nil
	case owners.incomplete && object.Kind.Custom() && object.Kind.Namespaced:
		return "this user cannot see whether it owns any PVC" + deleteDataHint, nil
	}
	return "", nil
}
