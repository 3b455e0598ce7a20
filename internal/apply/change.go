// Package apply is kubectl's apply for one object, in three steps: Plan works out the write with no
// request, Rehearse tries it as a dry run, and Commit makes it. Every write is a POST or is
// conditional on the version that was read, and every fresh read is checked for its owner again.
package apply

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/secrets"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/workload"
)

// Policy is what the user allowed.
type Policy struct {
	Adopt          bool
	ServerSide     bool
	ForceConflicts bool
	AwaitJobs      bool // Jobs are waited for, so a running one can be left to finish and then replaced
}

// Applier applies objects for one stack.
type Applier struct {
	Policy
	Cluster     *cluster.Client
	Selector    stack.Selector
	StackLabels map[string]string
	Autoscaled  sets.Set[Scalable]
	Redactor    *secrets.Redactor
	// GuardDeletion is asked before a live object is deleted in order to be created again.
	GuardDeletion DeletionGuard
}

// Scalable names an object that an autoscaler can point at.
type Scalable struct {
	Kind schema.GroupKind
	Name string
}

// Change is what has to be done about one object of the templates.
type Change struct {
	Source *manifest.Object
	Kind   cluster.Kind
	Name   string
	Action result.Action
	Reason string                     // why the action is what it is, where that is not plain
	Live   *unstructured.Unstructured // as last read or written; nil if there is none
	// Preview is the object as the server would store it, if a dry run has shown that.
	Preview *unstructured.Unstructured

	desired   *unstructured.Unstructured
	write     cluster.Write
	handOver  bool      // after the write, its fields pass to server-side apply
	condemned types.UID // the live object that has to go first
	posted    []byte    // the body of a POST that was sent, whether or not its answer came
	idle      bool      // the server took the write and had nothing to change
}

// NewChange starts work on one object. It picks a generated name itself, as the server would,
// so that a POST can be repeated without running a task twice.
func NewChange(source *manifest.Object, kind cluster.Kind) *Change {
	name := source.GetName()
	if name == "" {
		const suffix, longest = 5, 63
		prefix := source.GetGenerateName()
		name = prefix[:min(len(prefix), longest-suffix)] + rand.String(suffix)
	}
	return &Change{Source: source, Kind: kind, Name: name}
}

// Ref names the object.
func (c *Change) Ref() result.Ref { return c.Kind.Ref(c.Name) }

// Generated reports whether each deploy makes a new object with a name of its own.
func (c *Change) Generated() bool { return c.Source.GetName() == "" }

// Runs reports whether the object is a Pod or a Job, which runs once and leaves a result.
func (c *Change) Runs() bool {
	return c.Kind.GroupKind() == workload.Pod || c.Kind.GroupKind() == workload.Job
}

// Task reports whether the object runs anew in every deploy.
func (c *Change) Task() bool {
	return c.Kind.GroupKind() == workload.Pod || c.Runs() && stack.Predeployed.Of(c.Source) == "true"
}

// Undecided reports whether only a dry run can tell between updating the object and recreating it.
func (c *Change) Undecided() bool {
	return c.Action == result.Configured && c.Preview == nil && (c.Runs() || c.method() == stack.MethodReplaceForce)
}

// foundOwnCreation reports whether the live object comes from a POST of this very deploy.
func (c *Change) foundOwnCreation() bool {
	var sent metav1.PartialObjectMetadata
	if c.Live == nil || json.Unmarshal(c.posted, &sent) != nil {
		return false
	}
	_, marked := stack.MarkOf(c.Live)
	return marked && c.Live.GetAnnotations()[stack.LastAppliedKey] == sent.Annotations[stack.LastAppliedKey]
}

func (c *Change) method() string { return stack.DeployMethodOverride.Of(c.Source) }

// States returns the object before and after the change. Without a dry run's preview to go by,
// they are the configuration that was last applied and the one that will be.
func (c *Change) States() (before, after *unstructured.Unstructured) {
	switch {
	case c.Preview != nil:
		return c.Live, c.Preview
	case c.Live == nil:
		return nil, c.desired
	}
	before = &unstructured.Unstructured{Object: readHistory(c.Live).original}
	before.SetGroupVersionKind(c.Kind.GroupVersionKind)
	before.SetName(c.Name)
	before.SetNamespace(c.Live.GetNamespace())
	if mark, marked := stack.MarkOf(c.Live); marked {
		annotate(before, stack.MarkKey, mark)
	}
	return before, c.desired
}
