// Package apply is kubectl's apply for one object, in three steps: Plan works out the write with no
// request, DryRun tries it, and Apply makes it. Every write is a POST or is conditional on the
// version that was read, and after every new read the object's owner is checked again.
package apply

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kdeploy/kdeploy/internal/annotation"
	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/prune"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// Planner works out the writes for one stack's objects. It makes no request.
type Planner struct {
	Namespace   string
	Selector    stack.Selector
	StackLabels map[string]string
	Autoscaled  sets.Set[kube.Name]

	Adopt          bool
	ServerSide     bool
	ForceConflicts bool
	RevertEdits    bool
	AwaitJobs      bool // Jobs are waited for, so a running one can be left to finish and then replaced
	KeepClusterIPs bool // a Service that is replaced keeps its address, since pods have it in their host aliases
}

// Applier sends the writes, and plans again when an object turns out to have changed.
type Applier struct {
	Planner
	Cluster  *cluster.Client
	Progress result.Progress
	Pruner   *prune.Pruner // deletes an object that is to be replaced
}

// Change is what has to be done about one object of the templates. Each step returns a new Change.
type Change struct {
	Source *manifest.Object
	Kind   cluster.Kind
	Name   string
	Action result.Action
	Reason string                     // why the action is what it is, where that is not plain
	Live   *unstructured.Unstructured // as last read or written; nil if there is none
	// Preview is the object as the server would store it, if a dry run has shown that.
	Preview *unstructured.Unstructured
	Config  Config
	// RollsFor are the ConfigMaps and Secrets for whose changes the write replaces the pods.
	RollsFor []kube.Name
	// UnrecordedRolls are those of them whose change the live workload's digests do not show.
	UnrecordedRolls []kube.Name
	// Warnings name the defaults that may be stale, but stay because the server refused the dry run that would tell.
	Warnings []string

	desired       *unstructured.Unstructured
	additions     []addition
	write         cluster.Write
	merge         *merge    // how an update was worked out; nil if the live object holds nothing that could be in its way
	upgrade       bool      // after the write, its fields pass to server-side apply
	deleteFirst   types.UID // the live object that has to go first
	posted        []byte    // the body of a POST that was sent, whether or not its answer came
	flipsHeadless bool      // a Service that has to start or stop being headless, which no update can do
	needsSchema   bool      // its patch can only be built from the server's OpenAPI schema
	restored      bool      // the write must also show that kdeploy manages the object
	idleVersion   string    // of a running Pod or Job that may be replaced all the same
	noOp          bool      // the server took the write, or its dry run, and had nothing to change
}

// NewChange starts work on one object. It picks a generated name itself, as the server would,
// so that a POST can be repeated without running a task twice.
func NewChange(source *manifest.Object, kind cluster.Kind) Change {
	name := source.GetName()
	if name == "" {
		const suffix, longest = 5, 63
		prefix := source.GetGenerateName()
		name = prefix[:min(len(prefix), longest-suffix)] + rand.String(suffix)
	}
	return Change{Source: source, Kind: kind, Name: name}
}

// ID identifies the object, whatever its API version.
func (c *Change) ID() kube.Name { return kube.Name{Kind: c.Kind.GroupKind(), Name: c.Name} }

// Ref names the object.
func (c *Change) Ref() result.Ref { return c.Kind.Ref(c.Name) }

// HasGeneratedName reports whether each deploy makes a new object with a name of its own.
func (c *Change) HasGeneratedName() bool { return c.Source.GetName() == "" }

// IsPodOrJob reports whether the object is a Pod or a Job, which runs once and leaves a result.
func (c *Change) IsPodOrJob() bool {
	return kube.IsPodOrJob(c.Kind.GroupKind())
}

// IsTask reports whether the object is a Pod or Job that runs in every deploy.
func (c *Change) IsTask() bool { return annotation.IsTask(c.Source.Unstructured) }

// MayNeedReplacing reports whether only a dry run can tell between updating the object and recreating it.
func (c *Change) MayNeedReplacing() bool {
	return c.Action == result.Configured && c.Preview == nil && c.mayBeReplaced()
}

func (c *Change) mayBeReplaced() bool {
	return c.IsPodOrJob() || c.method() == annotation.MethodReplaceForce
}

// needsDryRun reports whether only a dry run can tell what to write, and none has been made.
func (c *Change) needsDryRun() bool {
	return c.MayNeedReplacing() || c.Action == result.Configured && c.Preview == nil && c.merge.needsDryRun()
}

// createdByThisDeploy reports whether the live object comes from a POST of this very deploy.
func (c *Change) createdByThisDeploy() bool {
	var sent metav1.PartialObjectMetadata
	if c.Live == nil || json.Unmarshal(c.posted, &sent) != nil {
		return false
	}
	_, marked := stack.MarkOf(c.Live)
	return marked && c.Live.GetAnnotations()[stack.LastAppliedKey] == sent.Annotations[stack.LastAppliedKey]
}

func (c *Change) method() string { return annotation.DeployMethodOverride.Of(c.Source) }

// States returns the object before and after the change. Without a dry run's preview to go by,
// they are the configuration that was last applied and the one that will be.
func (c *Change) States() (before, after *unstructured.Unstructured) {
	switch {
	case c.Preview != nil:
		return c.Live, c.Preview
	case c.Live == nil:
		return nil, c.withAdditions(c.desired)
	}
	before = &unstructured.Unstructured{Object: readLastApply(c.Live).original}
	before.SetGroupVersionKind(c.Kind.GroupVersionKind)
	before.SetName(c.Name)
	before.SetNamespace(c.Live.GetNamespace())
	if mark, marked := stack.MarkOf(c.Live); marked {
		annotate(before, stack.MarkKey, mark)
	}
	c.addLiveValues(before.Object)
	return before, c.withAdditions(c.desired)
}
