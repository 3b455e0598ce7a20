package apply

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/duration"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout/verdict"
	"github.com/kdeploy/kdeploy/internal/stack"
)

const deletionLimit = 5 * time.Minute

// DeletionGuard says why a live object must not be deleted, or returns "".
type DeletionGuard func(ctx context.Context, kind cluster.Kind, live *unstructured.Unstructured) (reason string, err error)

// whyRecreate says why the live object has to go whatever the template holds, or returns "".
func (a *Applier) whyRecreate(c *Change) string {
	switch {
	case c.Live.GetDeletionTimestamp() != nil:
		return "the old one is being deleted"
	case c.Live.GetUID() == c.condemned:
		return "it cannot be updated in place"
	case !c.Runs() || c.foundOwnCreation():
		return ""
	case c.Task():
		return "a task runs in every deploy"
	case c.method() == stack.MethodReplaceForce:
		return "its deploy method is replace-force"
	}
	if finished, succeeded := verdict.Finished(c.Live); finished && !succeeded {
		return "its last run failed"
	}
	return ""
}

// whyChangeRecreates says why a change to the object means creating it again, or returns "".
// immutable is set if the server has refused to make that change in place.
func (a *Applier) whyChangeRecreates(c *Change, immutable bool) string {
	if c.method() == stack.MethodReplaceForce {
		return "its deploy method is replace-force"
	}
	if !c.Runs() || c.posted != nil {
		return ""
	}
	finished, _ := verdict.Finished(c.Live)
	suspended := mapAt(c.Live.Object, "spec")["suspend"] == true
	awaited := a.AwaitJobs && !suspended && stack.RequiredRollout.Of(c.Live) != "none"
	if finished || immutable && awaited {
		return "it has changed since its last run"
	}
	return ""
}

func (a *Applier) planRecreation(ctx context.Context, c *Change, reason string) error {
	if c.Live.GetDeletionTimestamp() == nil {
		guard, err := a.GuardDeletion(ctx, c.Kind, c.Live)
		if err != nil {
			return err
		}
		if guard != "" {
			return c.Source.Problem(fmt.Sprintf("it would have to be deleted and created again (%s), but %s", reason, guard),
				"leave it as it is, or give the new one another name")
		}
	}
	c.Action, c.Reason, c.condemned, c.Preview = result.Replaced, reason, c.Live.GetUID(), nil
	c.desired = a.desired(c)
	return a.planCreation(c)
}

// withoutOwnAllocations leaves out of a Service's dry run the ports and addresses that its old self
// still holds. The server allocates before it validates, so that clash would hide any real fault.
func withoutOwnAllocations(body []byte, old *unstructured.Unstructured) []byte {
	var service map[string]any
	if utiljson.Unmarshal(body, &service) != nil {
		return body
	}
	spec, held := mapAt(service, "spec"), mapAt(old.Object, "spec")
	for _, field := range []string{"clusterIP", "clusterIPs", "healthCheckNodePort"} {
		if reflect.DeepEqual(spec[field], held[field]) && held["clusterIP"] != "None" {
			delete(spec, field)
		}
	}
	for _, port := range itemsOf(spec, "ports") {
		if slices.ContainsFunc(itemsOf(held, "ports"), func(own map[string]any) bool { return reflect.DeepEqual(own["nodePort"], port["nodePort"]) }) {
			delete(port, "nodePort")
		}
	}
	body, _ = utiljson.Marshal(service) // it was JSON a moment ago
	return body
}

// removeCondemned deletes the old object and waits until its name is free.
func (a *Applier) removeCondemned(ctx context.Context, c *Change) error {
	if c.Live.GetDeletionTimestamp() == nil {
		if err := a.Cluster.Delete(ctx, c.Kind, c.Live); err != nil {
			return err
		}
	}
	limited, cancel := context.WithTimeout(ctx, deletionLimit)
	defer cancel()
	remaining, err := a.Cluster.AwaitGone(limited, c.Kind, metav1.ListOptions{FieldSelector: "metadata.name=" + c.Name}, []metav1.Object{c.Live})
	if err == nil || limited.Err() != context.DeadlineExceeded {
		return err
	}
	cause := "the old object was deleted and has not gone"
	if ctx.Err() == nil {
		cause += " within " + duration.Format(deletionLimit)
	}
	if len(remaining) > 0 && len(remaining[0].GetFinalizers()) > 0 {
		cause += "; finalizers hold it: " + strings.Join(remaining[0].GetFinalizers(), ", ")
	}
	return result.Expired{Problem: c.Source.Problem(cause, "deploy again once it has gone")}
}
